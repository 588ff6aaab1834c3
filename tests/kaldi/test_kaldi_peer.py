"""Beside Kaldi's own programs, for what the reference files don't cover."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from support.kaldi_folders import write_files
from support.kaldi_outputs import ctm
from wordlattice.fst.io_binary import parse_binary_fst


def copied(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model", copy_function=shutil.copyfile)


def listed(recordings, tmp_path):
    """Writes the lists that make the recordings one speaker's."""
    lists = {"wav.scp": "".join(f"{path.stem} {path}\n" for path in recordings)}
    write_files(tmp_path, lists | {"spk2utt": " ".join(["all", *(path.stem for path in recordings)]) + "\n"})
    return recordings


def test_a_speakers_ivector_and_sliding_mean_carry_over_as_in_an_online_folder(kaldi, shared, load, tmp_path):
    root = shared / "reference/kaldi-nnet3"
    model, recordings = copied(root / "model", tmp_path), listed(sorted(root.glob("wav/*.wav")), tmp_path)
    settings = (model / "conf/ivector_extractor.conf").read_text() + "--max-remembered-frames=300\n--max-count=25\n"
    sliding = "--cmvn-config=model/conf/cmvn.conf\n--global-cmvn-stats=model/ivector/global_cmvn.stats\n"
    window = "--cmn-window=150\n--speaker-frames=100\n--global-frames=40\n"
    confs = {"ivector_extractor.conf": settings, "cmvn.conf": window + "--norm-vars=true\n"}
    write_files(model, confs | {"online.conf": (model / "conf/online.conf").read_text() + sliding}, "conf")
    kaldi("""online2-wav-nnet3-latgen-faster --config=model/conf/online.conf --online=false model/am/final.mdl \
        model/graph/HCLG.fst ark:spk2utt scp:wav.scp ark:- | lattice-1best ark:- ark:- |
        nbest-to-linear ark:- ark:/dev/null ark:/dev/null ark:/dev/null ark,t:costs""")
    recognizer = load(model)
    speaker = recognizer.for_speaker(recordings)
    shared_costs, alone = (
        [r.decode_audio(path).best.cost.acoustic for path in recordings] for r in (speaker, recognizer)
    )
    assert shared_costs == pytest.approx(
        [float(cost) for cost in (tmp_path / "costs").read_text().split()[1::2]], abs=0.01
    )
    assert shared_costs[0] == alone[0] and np.abs(np.subtract(shared_costs, alone))[1:].min() > 0.1


def test_yesno_has_kaldis_words_and_times(kaldi, shared, load, tmp_path):
    root = copied(shared / "samples/kaldi/yesno", tmp_path)
    recordings = listed(sorted(root.glob("waves_yesno/*.wav")), tmp_path)
    write_files(root, {"conf/mfcc.conf": (root / "conf/mfcc.conf").read_text() + "\n--dither=0\n"})
    kaldi("""M=model/exp/mono; compute-mfcc-feats --config=model/conf/mfcc.conf scp:wav.scp ark:mfcc
        compute-cmvn-stats ark:mfcc ark:- | apply-cmvn ark:- ark:mfcc ark:- | add-deltas ark:- ark:- |
        gmm-latgen-faster --beam=13 --lattice-beam=6 $M/final.mdl $M/graph/HCLG.fst ark:- ark:- |
        lattice-1best --acoustic-scale=0.1 ark:- ark:- |
        lattice-align-words-lexicon $M/graph/phones/align_lexicon.int $M/final.mdl ark:- ark:- |
        lattice-1best ark:- ark:- | nbest-to-ctm ark:- ctm""")
    recognizer, wanted = load(root / "exp/mono"), ctm(tmp_path / "ctm", 0.01)
    for path in recordings:
        words = recognizer.decode_audio(path).best.words
        assert [({"NO": "2", "YES": "3"}[w.word], w.start_frame, w.end_frame) for w in words] == wanted[path.stem]


@pytest.mark.parametrize("grammar", ["const", "ngram"])
@pytest.mark.parametrize(("name", "width"), [("kaldi-digits", 3), ("kaldi-nnet3", 2)])
def test_a_look_ahead_pair_decodes_as_its_composition_by_openfst(grammar, name, width, kaldi, shared, load, tmp_path):
    root, lang = shared / "reference" / name, shared / "reference/kaldi-digits/model"
    model = copied(root / "model", tmp_path)
    graph, home = next(model.glob("**/HCLG.fst")).parent, next(model.glob("**/final.mdl")).parent
    grammars = {
        "const": f"fstrelabel --relabel_ipairs=relabel {lang}/G.fst",
        "ngram": f"""awk 'NR == FNR {{new[$1] = $2; next}} !$2 || $2 in new {{print $1, $2 ? new[$2] : 0}}' \
            relabel words.txt > table; rm words.txt; fstproject --project_type=output {lang}/G.fst |
            fstrelabel --relabel_ipairs=relabel --relabel_opairs=relabel | fstsymbols --osymbols=table""",
    }
    kaldi(f"""cd {graph}; fstdeterminizestar {lang}/L_disambig.fst | fstcomposecontext --context-size={width} \
            --central-position=1 --read-disambig-syms={lang}/phones/disambig.int ilabels | fstarcsort > CL.fst
        make-h-transducer --disambig-syms-out=disambig_tid.int ilabels {home}/tree {home}/final.mdl H.fst
        fstcompose H.fst CL.fst | add-self-loops --disambig-syms=disambig_tid.int {home}/final.mdl |
        fstarcsort --sort_type=olabel | fstconvert --fst_type=olabel_lookahead --save_relabel_opairs=relabel > HCLr.fst
        {grammars[grammar]} | fstarcsort | fstconvert --fst_type={grammar} > Gr.fst
        fstconvert --fst_type=const Gr.fst G
        fstconvert --fst_type=vector HCLr.fst | fstcompose - G | fstrmsymbols disambig_tid.int > HCLG.fst""")
    ours, theirs = (parse_binary_fst((graph / file).read_bytes()) for file in ("Gr.fst", "G"))
    assert np.array_equal(ours.arcs[np.argsort(ours.source, kind="stable")], theirs.arcs)
    composed = load(model)
    (graph / "HCLG.fst").unlink()
    pair, options = load(model), replace(composed.model.search, beam=60, lattice_beam=13)
    for path in sorted(root.glob("wav/*.wav"))[:3]:
        one, other = (recognizer.decode_audio(path, options=options) for recognizer in (pair, composed))
        assert one.path() == other.path()
        for found, wanted in zip(one.nbest(3), other.nbest(3), strict=True):
            assert (found.text, found.words[-1].start) == (wanted.text, wanted.words[-1].start)
            assert (found.cost.total, found.confidence) == pytest.approx(
                (wanted.cost.total, wanted.confidence), abs=2e-3
            )
