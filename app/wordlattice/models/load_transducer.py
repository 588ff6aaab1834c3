"""Loads a model whose checkpoint is a transducer: it has a decoder of its own, and no graph."""

from dataclasses import replace
from pathlib import Path

from wordlattice.acoustic.checkpoint import Checkpoint
from wordlattice.acoustic.transducer.model import TransducerInput, transducer_config
from wordlattice.acoustic.transducer.networks import TransducerWeights
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.decoder.transducer.decoder import TRANSDUCER_SEARCH, TransducerDecoder
from wordlattice.decoder.transducer.scripts import unit_scripts
from wordlattice.models.cache import map_arrays, prepared, save_arrays
from wordlattice.models.config import ModelConfig
from wordlattice.models.families import family_of
from wordlattice.models.load_am import agreed_frame_shift
from wordlattice.models.load_ngram import lexicon_free_space
from wordlattice.models.model import Model
from wordlattice.units.units import Units

_FOR_SCORE_MATRICES = {"graph", "language_model", "scores_kind"}


def load_transducer(folder: Path, config: ModelConfig, checkpoint: Checkpoint, units: Units, cache: Path) -> Model:
    """Prepare and load the encoder, the predictor and the joint. `units` are the checkpoint's."""
    if stated := config.model_fields_set & _FOR_SCORE_MATRICES:
        raise InvalidInput(f"`{min(stated)}` doesn't apply to a transducer, which gives no matrix of scores")
    assert config.observation is not None
    family, sizes = family_of(checkpoint), transducer_config(checkpoint)
    tuning = config.tuning.over(family.tuning)
    observation = family.load(checkpoint, config.observation, tuning, cache)
    assert isinstance(observation, TransducerInput)

    def build(entry: Path) -> None:
        save_arrays(entry, TransducerWeights.of(checkpoint.tensor, sizes.num_decoder_layers))

    with errors_name_file(checkpoint.folder):
        entry = prepared(cache, "predictor-and-joint", checkpoint.weight_files, sizes.num_decoder_layers, build)
        weights = map_arrays(entry, TransducerWeights)
        if len(weights.embedding) != sizes.vocab_size or len(weights.joint_bias) < sizes.vocab_size + len(
            sizes.durations
        ):
            raise InvalidInput("its weights don't have the `vocab_size` and `durations` that config.json states")
    # Its `<unk>` stands for punctuation that it has no piece for, and not for a word that it couldn't spell.
    unknown = tuple(unit for unit, name in enumerate(units.names) if name == "<unk>")
    units = replace(units, silence=(*units.silence, *unknown))
    weights = weights.sharpened(sizes.vocab_size, tuning.transducer.sharpness)
    return Model(
        name=folder.name,
        units=units,
        search_space=lexicon_free_space(Units(("", "a"), 0)),  # any spelling; the decoder never reads its graph
        search=config.search.over(TRANSDUCER_SEARCH),
        scores_kind="log_probs",
        frame_shift=agreed_frame_shift(config.frame_shift, observation.frame_shift),
        description=config.description,
        observation=observation,
        decoder=TransducerDecoder(observation, weights, sizes, tuning.transducer, unit_scripts(units.spellings)),
        tuning=tuning,
    )
