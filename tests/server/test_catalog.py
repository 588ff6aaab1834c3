"""Which models a service loads, and which of them a request gets."""

from dataclasses import replace
from pathlib import Path

import pytest

from support.folders import toy_model
from wordlattice import Recognizer
from wordlattice.acoustic.hub import DownloadFailed
from wordlattice.core.errors import InvalidInput, UnknownModel
from wordlattice.service import catalog as catalogs
from wordlattice.service.catalog import Catalog, load_catalog
from wordlattice.service.settings import Settings


@pytest.fixture
def recognizers(toy):
    kinds = {
        "demo": {},
        "mine": {"observation": object()},
        "korean": {"observation": object(), "languages": ("ko",)},
        "en": {"observation": object(), "languages": ("en",)},
        "parakeet": {"observation": object(), "languages": ("en", "de"), "decoder": object()},
    }
    return {name: Recognizer(replace(toy.model, name=name, **fields)) for name, fields in kinds.items()}


@pytest.mark.parametrize(
    ("default", "name", "abilities", "language", "chosen"),
    [
        ("parakeet", None, {"audio"}, None, "parakeet"),
        ("parakeet", None, {"scores"}, None, "en"),
        ("parakeet", None, {"audio", "grammars"}, None, "en"),
        ("parakeet", None, {"audio", "alignment"}, "en-US", "en"),
        ("parakeet", None, {"audio"}, "ko_KR", "korean"),
        ("parakeet", "mine", {"audio"}, "fr", "mine"),
        ("en", None, {"audio"}, None, "en"),
        ("en", None, {"audio"}, "DE", "parakeet"),
        ("demo", None, {"scores"}, None, "demo"),
        ("demo", None, {"audio"}, None, "parakeet"),
        ("mine", None, {"audio"}, "fr", "mine"),
    ],
)
def test_a_request_gets_the_first_model_that_can_answer_it(recognizers, default, name, abilities, language, chosen):
    assert Catalog(recognizers, default, 0).choose(name, abilities, language).model.name == chosen


@pytest.mark.parametrize(
    ("name", "abilities", "language", "message"),
    [
        ("parakeet", {"audio", "grammars"}, None, "can't be used for grammars; .* can: mine, korean, en$"),
        ("en", {"audio"}, "de", "model 'en' is for en; .* can: mine, parakeet$"),
        ("demo", {"audio"}, "ko", "no observation model.* can: mine, korean$"),
        (None, {"audio"}, "fr", "is for en, de; .* can: mine$"),
    ],
)
def test_a_refusal_names_the_models_that_can(recognizers, name, abilities, language, message):
    with pytest.raises(InvalidInput, match=message):
        Catalog(recognizers, "parakeet", 0).choose(name, abilities, language)


def test_a_bundled_name_means_a_folder_only_if_that_is_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo" / "slides").mkdir(parents=True)
    settings = Settings(graphs=[Path("demo")], cache=tmp_path / "cache")
    assert "five words" in load_catalog(settings).get(None).model.description
    (tmp_path / "demo" / "slides").rmdir()
    toy_model(tmp_path / "demo")
    assert "five words" not in load_catalog(settings).get(None).model.description


def test_only_an_unnamed_parakeet_may_fail_to_download(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route to host")

    (tmp_path / "parakeet").mkdir()
    (tmp_path / "parakeet" / "model.toml").write_text('[observation]\nsource = "nobody/nothing"\n')
    (tmp_path / "en").mkdir()
    toy_model(tmp_path / "en")
    monkeypatch.setattr(catalogs, "bundled_graphs", lambda: tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    catalog = load_catalog(Settings(graphs=[], cache=tmp_path / "cache"))
    assert (list(catalog.recognizers), catalog.default) == (["en"], "en")
    with pytest.raises(UnknownModel, match=r"isn't loaded: .*no route to host"):
        catalog.choose("parakeet", {"audio"})
    for named in ({"graphs": [Path("parakeet"), Path("en")]}, {"graphs": [], "default_model": "parakeet"}):
        with pytest.raises(DownloadFailed):
            load_catalog(Settings(**named, cache=tmp_path / "cache"))
