"""Transcripts, lexicons and settings as spreadsheets and editors save them."""

import pytest

from support.kaldi_folders import write_files
from wordlattice.compiler.lexicon import parse_dictionary
from wordlattice.core.errors import InvalidInput
from wordlattice.kaldi.decode_defaults import read_decoding
from wordlattice.kaldi.layout import find_layout
from wordlattice.scoring.references import References, parse_transcripts


@pytest.mark.parametrize(
    "text",
    [
        'Calls of May,\n,\nid,text\na,"well, ""no"""\nb,\n,\n',
        'sep=;\nText;File name;Remarks\nwell, "no";a;checked\n;b;\n',
        'id,text\na,well, "no"\nid,text\nb\n',
        '"id"\t"text"\t\n"a"\t"well, ""no"""\t\n"b"\t""\t\n',
        'id, text\na, "well, ""no"""\nb, ""\n',
        'sep=,\na,"well, ""no""",\nb,,\n,,\n',
        '"a"\t"well, ""no"""\n"b"\t""\n',
        'id text\na well, "no"\nb\n',
    ],
)
def test_transcripts(text):
    assert parse_transcripts(text.encode()) == {"a": 'well, "no"', "b": ""}


@pytest.mark.parametrize(
    "text",
    [
        'id,text\r\na,"one,\r\ntwo"\r\nb,three\r\n',
        'id\ttext\na\t"one,\n\ntwo"\nb\tthree\n',
        'a,"one,\ntwo"\nb,three\n',
        'a\t"one,\ntwo"\nb\tthree\n',
        'wav_filename,wav_filesize,transcript\n/data/a.wav,12,"one, two"\nC:\\data\\b.WAV,34,three\n',
        "client_id\tpath\tsentence_id\tsentence\tage\nx\ta.mp3\t1\tone, two\t\nx\tb.mp3\t2\tthree\t30\n",
        '{"audio_filepath": "a.flac", "duration": 1, "text": "one, two"}\n\n{"id": "b", "text": "three"}\n',
    ],
)
def test_tables_of_corpora_and_cells_of_several_lines(text):
    references = References(parse_transcripts(text.encode()))
    assert [references.transcripts[references.key(name)].split() for name in "ab"] == [["one,", "two"], ["three"]]


def test_a_name_finds_its_reference_by_the_end_of_its_path():
    references = References(dict.fromkeys(["day1/a.wav", "day2/a.wav", "b"], ""))
    found = list(map(references.key, ["calls/day1/a", "day3/a", "deep/b", "c"]))
    assert found == ["day1/a.wav", None, "b", None]
    with pytest.raises(InvalidInput, match="may be either"):
        references.key("a")


def test_a_quotation_in_a_transcript_is_text():
    assert parse_transcripts(b'id\ttext\na\t"one\nb\ttwo"\n') == {"a": '"one', "b": 'two"'}
    assert parse_transcripts(b'utt1 text\nutt2 "two"\n') == {"utt1": "text", "utt2": '"two"'}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id,text\na,"one\ntwo three\n', "line 3: expected ',' between columns"),
        ("id,text\n,one\n", "line 2: .* no recording's name"),
        ("clip_0,size,said\na.wav,12,one\n", "more than two columns"),
        ("a one\n".encode("utf-16-le").decode(), "UTF-16"),
        ('{"id": "a", "said": "one"}', "line 1: expected a JSON object"),
        ("a|Dr. No|Doctor No\nb|1|one\n", "more than two columns"),
    ],
)
def test_transcripts_that_could_be_misread(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_transcripts(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "Our words\n\nword\tprobability\tphones\tremarks\na\t0.5\tx y\tchecked\nb\t\ty\t\n",
        'pronunciation;word;prob\n"x y";"a";0,5\ny;b;1\n;;\n',
        "word,prob,phones\na,0.5,x y\nb,1,y\n",
    ],
)
def test_lexicons(text):
    assert parse_dictionary(text.encode(), None) == {"a": {("x", "y"): 0.5}, "b": {("y",): 1.0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [('"a"\t"x y"\n', "in quotes"), ("word\tphones\nNew York\tx y\n", "line 2: 'New York' is not one word")],
)
def test_lexicons_that_could_be_misread(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_dictionary(text.encode(), None)


@pytest.mark.parametrize("text", ["x=1\rbeam=11\racwt=0.05\r", "export beam='11.0'\nacwt=5e-2;\nlat_beam=$x\n"])
def test_a_recipes_decode_config(text, tmp_path):
    layout = find_layout(write_files(tmp_path, {"final.mdl": "", "conf/decode.config": text}))
    decoding = read_decoding(layout, is_gmm=True, is_chain=False)
    assert (decoding.beam, decoding.acoustic_scale, decoding.lattice_beam) == (11, 0.05, 6)
