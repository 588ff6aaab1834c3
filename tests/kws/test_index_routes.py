"""Transcripts out, corrections in, and conditions, over HTTP."""

import time

from support.folders import LETTERS, npy, peak
from support.jobs import noise
from support.servers import running_server

PATH = "/v1/indexes/routes/recordings"
SIM = "89014103211118510720"


def spoken(text, **options):
    frames = [unit for letter in text.upper().replace(" ", "|") + "|" for unit in (letter, "_")]
    return {"files": {"scores": npy(peak(frames))}, "data": {"units": LETTERS, **options}}


def test_formats_metadata_and_corrections(no_models):
    def search(**params):
        return no_models.get("/v1/indexes/routes/search", params=params)

    put = no_models.put(f"{PATH}/a", **spoken("nine cats", metadata=f'{{"sim": {SIM}, "price": 7.50}}'))
    assert SIM in put.text and SIM in search(q="9", **{"meta.sim": SIM, "meta.price": "7.50"}).text
    assert no_models.get(f"{PATH}/a?format=text").text == "NINE CATS\n"
    assert no_models.get(f"{PATH}/a?format=srt").text.startswith("1\n00:00:00,000 --> ")
    assert [line.split()[4] for line in no_models.get(f"{PATH}/a?format=ctm").text.splitlines()] == ["NINE", "CATS"]

    assert no_models.patch(f"{PATH}/a", files={"metadata": '{"a": 1}'}).json()["metadata"] == {"a": 1}
    body = f'{{"metadata": {{"agent": "ann", "sim": {SIM}1}}}}'
    patched = no_models.patch(f"{PATH}/a", content=body, headers={"content-type": "application/json"})
    assert (patched.json()["sequence"], f"{SIM}1" in patched.text) == (put.json()["sequence"], True)
    assert search(q="cats", **{"meta.price": "7.5"}).headers["wordlattice-warnings"] == "unknown_field"

    corrected = no_models.put(f"{PATH}/a", **spoken("nine cats", transcript="9 Cats !")).json()
    assert (corrected["text"], corrected["replaced"], corrected["metadata"]["agent"]) == ("9 Cats !", True, "ann")
    (hit,) = search(q='"nine cats"', after=put.json()["sequence"], recording="a").json()["hits"]
    assert (hit["text"], hit["confidence"]) == ("9 Cats !", 1)

    for reply, status, detail in (
        (no_models.get(f"{PATH}/a?format=doc"), 422, "format"),
        (no_models.get(f"{PATH}/a?fromat=srt"), 422, "did you mean 'format'"),
        (no_models.get(f"{PATH}?meta=1"), 422, "meta"),
        (no_models.get("/v1/indexes?meta.a=1"), 422, "meta.a"),
        (no_models.get("/v1/indexes/routes?limit=1"), 422, "limit"),
        (no_models.delete(f"{PATH}/a?force=1"), 422, "force"),
        (no_models.patch(f"{PATH}/a", json={"agent": "bob"}), 422, "agent"),
        (no_models.patch(f"{PATH}/a", content=b"words"), 422, "application/json"),
        (no_models.patch(f"{PATH}/none", json={"metadata": {}}), 404, "no recording"),
        (no_models.put(f"{PATH}/a", **spoken("a", transcript="a", beam=9)), 422, "`beam` is for decoding"),
        (no_models.put(f"{PATH}/a", headers={"if-none-match": "*"}, **spoken("a")), 412, "has a recording 'a'"),
    ):
        assert (reply.status_code, detail in reply.json()["detail"]) == (status, True), reply.text
    assert no_models.delete("/v1/indexes/routes").status_code == 204


def test_queued_puts_hold_their_ids_and_give_way_to_later_changes(tmp_path):
    (tmp_path / "none").mkdir()
    later = {"prefer": "respond-async"}
    with running_server(tmp_path, "--graphs", "none", WORDLATTICE_JOBS_AT_ONCE="1") as client:
        blocking = client.post("/v1/decode", headers=later, **noise(200_000, beam=30)).json()["id"]
        paths = [f"{PATH}/deleted", f"{PATH}/overtaken", "/v1/indexes/gone/recordings/a", f"{PATH}/kept"]
        jobs = [client.put(path, headers=later, **spoken("old")).json()["id"] for path in paths]
        assert client.put(paths[3], headers={"if-none-match": "*"}, **spoken("new")).status_code == 412
        assert [client.delete(path).status_code for path in (paths[0], "/v1/indexes/gone")] == [204, 204]
        assert client.put(paths[1], **spoken("new")).json()["stored"]
        client.delete(f"/v1/jobs/{blocking}")
        while client.get(f"/v1/jobs/{jobs[-1]}").json()["status"] in ("queued", "running"):
            time.sleep(0.05)
        results = [client.get(f"/v1/jobs/{job}/result").json() for job in jobs]
        assert [(r["stored"], len(r["warnings"])) for r in results] == [(False, 1)] * 3 + [(True, 0)]
        assert [client.get(path).json().get("text") for path in paths] == [None, "NEW", None, "OLD"]
    assert not (tmp_path / "data/indexes.sqlite-wal").exists()
