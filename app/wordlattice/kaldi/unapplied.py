"""Finds what a Kaldi or Vosk folder holds that would change its own decoder's results, and that isn't applied here."""

from collections.abc import Iterator

from wordlattice.kaldi.conf import decoder_configs, option_values
from wordlattice.kaldi.decode_defaults import Decoding
from wordlattice.kaldi.layout import Layout

_FILES = {
    "rnnlm": "lattices aren't rescored with an RNN language model",
    "G.carpa": "to rescore with it, move it into rescore/ with the graph's G.fst",
    "fmllr.basis": "basis fMLLR isn't estimated",
    "final.rescore_mdl": "lattices aren't rescored with a second acoustic model",
    "final.fmpe": "fMPE features aren't computed",
    "final.lvtln": "VTLN isn't estimated",
}
_APPLIED = {
    *Decoding.model_fields,
    *("feature_type", "mfcc_config", "fbank_config", "cmvn_config", "global_cmvn_stats", "ivector_extraction_config"),
    *(
        "add_pitch",
        "add_deltas",
        "delta_config",
        "splice_feats",
        "splice_config",
        "lda_matrix",
        "online_alignment_model",
    ),
}
_WITHOUT_EFFECT = {"print_args", "verbose", "hash_ratio", "prune_interval", "beam_delta", "max_mem"}
_WITHOUT_EFFECT |= {"determinize_max_delay", "determinize_min_chunk_size", "determinize_lattice", "minimize"}


def unapplied(layout: Layout) -> Iterator[str]:
    """A sentence for each such file and option."""
    for name, reason in _FILES.items():
        if (path := layout.folder / name).exists():
            yield f"{path} is not applied: {reason}"
    for path in decoder_configs(layout):
        names = option_values(path).keys() - _APPLIED - _WITHOUT_EFFECT
        if options := sorted(f"--{name.replace('_', '-')}" for name in names if not name.startswith("endpoint.")):
            yield f"{path}: these options are not applied: {', '.join(options)}"
