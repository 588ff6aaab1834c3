"""Each reader with its seeds, followed by the steps that trust what it accepts."""

import gzip
import io
import json
import shutil
import struct
import warnings
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzing import seeds
from support import fst_files as graphs
from support import lattices, matrices
from support.folders import LETTERS, peak, toy_model
from support.kaldi_folders import SOUND, wav, write_files
from wordlattice import GrammarRecognizer, KeywordStore, LatticeOptions, Recognizer, export_lattice, read_lattice
from wordlattice.audio.pcm_stream import PcmReader
from wordlattice.audio.read import read_audio
from wordlattice.compiler.lexicon import dictionary_text, parse_dictionary
from wordlattice.core.errors import WordlatticeError
from wordlattice.core.limits import Limits
from wordlattice.corpus.sources import list_corpus
from wordlattice.fst.determinize import determinize
from wordlattice.grammar.sentences import SentenceTester
from wordlattice.kaldi.io import read_object
from wordlattice.kaldi.nnet3.export import export
from wordlattice.lattice.io.json import write_json
from wordlattice.lm.corpus import read_corpus
from wordlattice.lm.files import read_ngrams
from wordlattice.models.acceptors import read_acceptor
from wordlattice.models.load import load_model
from wordlattice.scores.read import parse_matrix
from wordlattice.scoring.references import Comparison, parse_transcripts
from wordlattice.units.vocabulary_files import parse_unit_names

LIMITS = Limits(max_audio_seconds=2, max_frames=2000, max_matrix_cells=100_000, max_text_bytes=1 << 20)
SCORES, AUDIO = peak("A | C A T"), wav(SOUND[9000:9600])


class Target(NamedTuple):
    seed: bytes
    run: Callable[[bytes], object]

    def accepts(self, data):
        """Any other end than a result or our own error is a finding, as is a warning of arithmetic gone wrong."""
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            # A signalling NaN warns there, just before it is refused.
            warnings.filterwarnings("ignore", "invalid value encountered in cast", module=r".*acoustics\.scores")
            try:
                self.run(data)
            except WordlatticeError:
                return False
        return True


def reply(result):
    """All that a reply can hold has finite numbers, and its chances are chances."""
    best, index = result.nbest(3), result.index()
    assert all(0 <= entry.confidence <= 1 for entry in (*best, *best[0].words, *index))
    parts = [*map(asdict, (*best, *index, result.confusions())), write_json(result.lattice, result.frame_shift)]
    json.dumps(parts, allow_nan=False, ensure_ascii=False).encode()
    if len(result.lattice.runs):
        result.path()
    return result


def _lattice(data, **options):
    result = reply(read_lattice(data, LatticeOptions(limits=LIMITS, **options)))
    for form in ("kaldi_binary", "slf", "svg"):
        export_lattice(result, form)
    if "separators" in options:
        result.character_index()


def _audio(data):
    assert np.isfinite(read_audio(io.BytesIO(data), 8000, max_seconds=2).mono).all()


def _stream(data):
    reader = PcmReader(16000, None, 8000)
    return [reader.read(data[:30]), reader.read(data[30:]), reader.flush()]


def _lexicon(data):
    dictionary = parse_dictionary(data, {"A", "B"})
    assert all(0 < chance <= 1 for known in dictionary.values() for chance in known.values())
    dictionary_text(dictionary).encode()


def _transcripts(data):
    return list(map(Comparison().words, parse_transcripts(data).values()))


def _corpus(data):
    corpus = read_corpus(data)
    assert len(corpus.with_ends()) == len(corpus.tokens) + len(corpus.lengths)


def _archive(path):
    for source in list_corpus([str(path)], LIMITS).sources:
        if hasattr(loaded := source.load(), "read"):
            with loaded:
                parse_matrix(loaded.read(), LIMITS)


def _network(path):
    path.with_suffix(".weights").unlink(missing_ok=True)
    read_object(path, lambda reader: export(reader, 3, path.with_suffix(".onnx")))


def _acceptor(path):
    SentenceTester(determinize(read_acceptor(path)))(["one", "two"])


def _folders(home):
    """By name: the files of a model folder, and other forms of some of them."""
    graph = {"g.fst": graphs.NUMBERS, "words.txt": graphs.WORDS, "units.txt": graphs.UNITS}
    graph["model.toml"] = (
        'graph = "g.fst"\nwords = "words.txt"\nunits = "units.txt"\nword_labels = "end"\nframe_shift = 0.02\n'
        "[search]\nbeam = 20.0\nmax_active = 50\nacoustic_scale = 1.5\n"
    )
    forms = [graphs.binary(home, const=const, outputs=["<eps>", "one", "two"]) for const in (False, True)]
    yield "graph", graph, {"g.fst": [*forms, graphs.NAMES.format("<eps>")]}

    ngram = {name: (toy_model(home / "toy") / name).read_bytes() for name in ("model.toml", "units.txt")}
    yield "ngram", ngram | {"lm.arpa": seeds.ARPA}, {"units.txt": [json.dumps({n: i for i, n in enumerate(LETTERS)})]}

    gmm = seeds.TOY.graph_files() | {"final.mdl": seeds.GMM, "conf/mfcc.conf": seeds.MFCC}
    gmm |= {"final.mat": seeds.EXTRACTOR["final.mat"], "splice_opts": seeds.EXTRACTOR["splice.conf"]}
    gmm |= {"cmvn_opts": "--norm-vars=true", "conf/decode.config": "beam=11.0\nacwt=0.1\n"}
    yield "gmm", gmm, {name: [seeds.kaldi_binary(gmm[name])] for name in ("final.mdl", "final.mat")}

    chain = seeds.CHAIN.graph_files() | {"final.mdl": seeds.CHAIN.transition_model(), "tree": seeds.TREE}
    yield "chain", chain, {"tree": [seeds.kaldi_binary(seeds.TREE)]}

    pair = {"HCLr.fst": seeds.lookahead_fst(chain["HCLG.fst"], home), "Gr.fst": seeds.ngram_fst()}
    pair |= {"disambig_tid.int": "20\n", "final.mdl": chain["final.mdl"], "words.txt": chain["words.txt"]}
    yield "lookahead", pair, {}

    network = {"final.mdl": seeds.NETWORK, "conf/model.conf": "--beam=10 --frame-subsampling-factor=3"}
    network |= {f"ivector/{name}": text for name, text in seeds.EXTRACTOR.items()}
    network |= {"HCLG.fst": chain["HCLG.fst"], "words.txt": chain["words.txt"], "conf/mfcc.conf": seeds.MFCC}
    network["conf/online.conf"] = "--mfcc-config=/old/conf/mfcc.conf --ivector-extraction-config=/old/conf/i.conf"
    named = ("ivector-extractor", "diag-ubm", "lda-matrix", "global-cmvn-stats", "cmvn-config", "splice-config")
    lines = [f"--{option}=/old/{name}" for option, name in zip(named, seeds.EXTRACTOR, strict=True)]
    network["conf/i.conf"] = "\n".join([*lines, "--num-gselect=2 --min-post=0.025 --max-count=9"])
    yield "network", network, {"ivector/final.ie": [seeds.kaldi_binary(network["ivector/final.ie"])]}


def _model(folder, _):
    if len(list((cache := folder.with_suffix(".cache")).glob("*"))) > 100:
        shutil.rmtree(cache)
    recognizer = Recognizer(load_model(folder, cache), LIMITS)
    scores = np.random.default_rng(0).normal(0, 2, (8, len(recognizer.model.units.names)))
    if recognizer.model.observation:
        reply(recognizer.decode_audio(AUDIO))
    else:
        reply(recognizer.decode_scores(scores, kind="logits"))
    if recognizer.model.lexicon:
        reply(GrammarRecognizer.of_phrases(recognizer, ["a b", "ab"]).decode_scores(scores, kind="logits"))


def _in_file(path, run, data):
    original = path.read_bytes() if path.exists() else b""
    path.unlink(missing_ok=True)  # the last one may still be mapped
    path.write_bytes(data)
    try:
        run(path)
    finally:
        path.unlink()
        path.write_bytes(original)


@contextmanager
def targets(home):
    """Yields each `Target` by name. `home` is a folder to work in."""
    table = {}

    def add(name, run, *forms):
        for number, seed in enumerate(forms):
            table[f"{name}:{number}"] = Target(seed if isinstance(seed, bytes) else seed.encode(), run)

    for kind, files, others in _folders(home):
        folder = write_files(home / kind, files)
        for name, seed in files.items():
            run = partial(_in_file, folder / name, partial(_model, folder))
            add(f"{kind}/{name}", run, seed, *others.get(name, ()))

    trie, tables = seeds.sphinx_trigram(home), seeds.SPHINX_TABLES
    head, rest, as_arpa = slice(tables.start), slice(tables.start, None), table["ngram/lm.arpa:0"].run
    add("ngram/sphinx", lambda data: as_arpa(data[head] + trie[tables] + data[rest]), trie[head] + trie[tables.stop :])
    add("ngram/filtered", partial(_in_file, home / "lm", partial(read_ngrams, only_for=read_corpus(b"a"))), seeds.ARPA)

    add("network/export", partial(_in_file, home / "final.mdl", _network), seeds.NETWORK)

    toy, kaldi = (Recognizer(load_model(home / name, home / "cache"), LIMITS) for name in ("ngram", "chain"))
    spoken, posted = kaldi.decode_scores(np.eye(6)[[2, 3, 0, 4, 5, 4]] * 9 - 9), read_lattice(lattices.KALDI.encode())
    plain = "u\n0 1 4 cat 1,2\n1 2 5 <eps> 0,1\n0 3 4 cap\n3 2 6 <eps>\n2 0.5,0\n"
    written = [export_lattice(posted, "kaldi_binary"), export_lattice(posted, "slf"), plain]
    written += [json.dumps(write_json(posted.lattice, 0.01)), gzip.compress(lattices.KALDI.encode(), mtime=0)]
    add("lattice/words", _lattice, lattices.KALDI, lattices.SLF, seeds.SLF, *written)
    add("lattice/characters", partial(_lattice, symbols=lattices.WORDS, separators=["cap"]), lattices.KALDI, written[3])
    add("lattice/aligned", partial(_lattice, model=kaldi.model), export_lattice(spoken, "kaldi"))

    letters = Recognizer.for_units(["<b>", "|", "a"], limits=LIMITS)
    forms = ("npy", "json", "excel", "pandas header and index", "decimal commas", "kaldi text", "kaldi double archive")
    compressed = b"\0BCM " + struct.pack("<ffii", -9, 8, 2, 3) + bytes(range(30))
    forms = [*map(matrices.FORMS.get, forms), compressed]
    add("scores/matrix", lambda data: reply(letters.decode_scores(parse_matrix(data, LIMITS), kind="logits")), *forms)
    np.savez_compressed(zipped := io.BytesIO(), one=matrices.MATRIX)
    add("scores/archive", partial(_in_file, home / "scores", _archive), zipped.getvalue(), forms[6])
    add("scores/units", lambda data: Recognizer.for_units(parse_unit_names(data)), "<eps> 0\n<b> 1\n| 2\na 3\n#0 4\n")
    add("audio/file", _audio, wav(SOUND[:20]), wav(np.zeros((9, 2)), 16000))
    add("audio/stream", _stream, wav(SOUND[:20]))

    def grammar(data):
        reply(GrammarRecognizer.of_grammar(toy, data).decode_scores(SCORES))

    add("grammar/rules", grammar, seeds.ABNF, seeds.JSGF, seeds.GRXML)
    acceptors = ("0 1 one 0.5\n1 0 <eps> 1\n1 2 two\n2 0.25\n", table["graph/g.fst:1"].seed)
    add("grammar/acceptor", partial(_in_file, home / "acceptor", _acceptor), *acceptors)
    add("text/lexicon", _lexicon, seeds.LEXICON, 'Words\nphones;word;probability\n"A B";ab;0,5\n')
    add("text/corpus", _corpus, "a cat\n\n<s> the hat </s> sat\n")
    add("text/transcripts", _transcripts, *seeds.TRANSCRIPTS)

    with closing(KeywordStore(home / "data")) as store:
        store.put("i", "one", toy.decode_scores(SCORES))
        query = '("a cat"~ OR ca* OR hat~) AND NOT (sat in) a'
        add("text/query", lambda data: store.search("i", data.decode(errors="replace")), query)
        yield table
