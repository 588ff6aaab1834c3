"""The searches that tell a speaker-adapted GMM system which pdfs were spoken."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.acoustic.hybrid.fmllr import PdfPosteriors
from wordlattice.core.arrays import Floats, ranges
from wordlattice.core.limits import Limits
from wordlattice.core.progress import report_progress
from wordlattice.decoder.beam_search import search
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.kaldi.decode_defaults import Decoding
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.io.kaldi import frame_units
from wordlattice.lattice.nbest import best_paths
from wordlattice.lattice.word_align.build import word_lattice

_SENTENCES = 30
_SECOND_LATTICE_BEAM = 4.0
_SILENCE_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class FmllrPasses:
    """Kaldi's `gmm-latgen-faster | lattice-to-post | weight-silence-post`, with the settings of `decode_fmllr.sh`."""

    system: KaldiSystem
    space: SearchSpace
    decoding: Decoding

    def __call__(self, blocks: Iterable[Floats], is_first: bool) -> PdfPosteriors:
        """As in a determinised lattice, each likely word sequence counts with its best alignment."""
        settings, units, table = self.decoding, self.system.units, self.system.transitions.table
        options = SearchOptions(settings.beam, _SECOND_LATTICE_BEAM, settings.max_active, settings.min_active)
        if is_first:
            options = SearchOptions(settings.first_beam, settings.lattice_beam, settings.first_max_active)
        options = replace(options, acoustic_scale=settings.fmllr_scale)
        tokens = search(self.space, units, options, _reported(blocks), Limits().max_search_seconds)
        lattice = word_lattice(tokens, units, self.space.vocabulary)
        paths, share = best_paths(lattice, _SENTENCES), np.zeros(len(lattice.word))
        costs = np.array([lattice.cost[path].sum() for path in paths])
        for path, weight in zip(paths, np.exp(-costs - np.logaddexp.reduce(-costs)), strict=True):
            share[path] += weight
        lengths = lattice.end_frame - lattice.start_frame
        kept = np.repeat(share > 0, lengths)
        transition, weight = table[frame_units(lattice)[kept]], np.repeat(share, lengths)[kept]
        weight[np.isin(transition["phone"], self.system.silence)] *= _SILENCE_WEIGHT
        frame = ranges(lattice.start_frame, lengths * (share > 0)).astype(np.int64)
        keys, place = np.unique(frame << 32 | transition["column"], return_inverse=True)
        return PdfPosteriors(keys >> 32, keys & 0xFFFFFFFF, np.bincount(place, weight).astype(np.float64))


def _reported(blocks: Iterable[Floats]) -> Iterator[Floats]:
    for block in blocks:
        report_progress()
        yield block
