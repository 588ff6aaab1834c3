"""The `Decoder` for a transducer: searches window by window, and checks each for lost and invented words."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wordlattice.acoustic.silence import WithoutSilence, is_silence
from wordlattice.acoustic.transducer.model import TransducerConfig, TransducerInput
from wordlattice.acoustic.transducer.networks import TransducerWeights
from wordlattice.audio.samples import Samples, all_samples
from wordlattice.core.arrays import Flags, Floats, Longs, readonly
from wordlattice.core.errors import Notice, Unavailable
from wordlattice.core.progress import begin_stage, report_progress
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.decoder.transducer.scripts import LATIN, SCRIPTS
from wordlattice.decoder.transducer.stretch import Stretch, joined
from wordlattice.decoder.transducer.tuning import TransducerTuning
from wordlattice.decoder.transducer.window_search import TransducerParams, search_window
from wordlattice.lattice.confidence import FrameEntropy
from wordlattice.lattice.nbest import best_paths
from wordlattice.lattice.state_lattice import StateLattice
from wordlattice.lattice.word_align.build import word_lattice
from wordlattice.lattice.word_index import word_spans
from wordlattice.lattice.written import orthography
from wordlattice.lm.on_the_fly import NO_HINTS, BiasingFsa
from wordlattice.units.units import INITIAL, SEPARATOR, Units, in_words

TRANSDUCER_SEARCH = SearchOptions(beam=8, lattice_beam=8, max_active=8, min_active=0)
"""The defaults for a transducer, each of whose tokens costs a run of the joint."""
MAX_ACTIVE = 64
"""The most tokens that go through the joint together, whatever `max_active` says."""
_WIDEST_BEAM = 60.0  # no float32 softmax tells units further apart than this
_FEW_WORDS = 3
_SECONDS_A_WORD = 4  # in a window that gave no words, a second try must find more than one in so long
_DRIFT = 3  # frames
_LOUD = 10 ** (-15 / 10)  # of the power of a window's loud frames
_STEADY = 1.5  # the power of any spoken word varies by more
_SHORTEST_WORD_SECONDS, _MARGIN_SECONDS, _LEAST_HALVED_SECONDS = 0.3, 0.25, 3.0


@dataclass(frozen=True, eq=False)
class TransducerDecoder:
    """Decodes the windows of a `TransducerInput`."""

    observation: TransducerInput
    weights: TransducerWeights
    config: TransducerConfig
    tuning: TransducerTuning
    unit_scripts: NDArray[np.str_]  # [unit]
    script: str | None = None  # that the result must be in

    def for_language(self, language: str | None) -> "TransducerDecoder":
        """The decoder that keeps to the script of a language, given by its ISO 639-1 code."""
        script = SCRIPTS.get(language or "")
        return replace(self, script=script if script and script in self.unit_scripts else None)

    def __call__(
        self,
        space: SearchSpace,
        units: Units,
        options: SearchOptions,
        blocks: Iterable[Floats],
        seconds: float,
        hints: BiasingFsa = NO_HINTS,
    ) -> StateLattice:
        """Decode a whole input. `seconds` bounds the time spent searching, not that spent encoding."""
        search = TransducerSearch(self, space, units, options, hints, seconds)
        return search.state_lattice(search.joined([search.window(block) for block in blocks]))


class TransducerSearch:
    """The search of one recording. Its windows are independent of each other."""

    def __init__(
        self,
        decoder: TransducerDecoder,
        space: SearchSpace,
        units: Units,
        options: SearchOptions,
        hints: BiasingFsa,
        seconds: float,
    ) -> None:
        self._decoder, self._space, self._units, self._options = decoder, space, units, options
        self._hints, self._seconds, self._shift = hints, seconds, decoder.observation.frame_shift
        config, tuning, self._spoken = decoder.config, decoder.tuning, in_words(units)
        self._params = TransducerParams(
            blank=config.blank_token_id,
            durations=readonly(config.durations, np.int32),
            max_symbols=config.max_symbols_per_step,
            contexts=min(config.vocab_size ** (tuning.context - 1), 1 << 62),
            beam=float(min(options.beam, _WIDEST_BEAM * options.acoustic_scale)),
            max_active=min(options.max_active, MAX_ACTIVE),
            capped=options.max_active > MAX_ACTIVE,
            acoustic_scale=float(options.acoustic_scale),
            graph_scale=float(options.graph_scale),
            word_penalty=float(options.word_penalty),
            begins_word=readonly((units.roles == INITIAL) | (units.roles == SEPARATOR)),
            unit_cost=readonly(-tuning.piece_bonus * (np.arange(len(units.names)) != units.blank), np.float32),
        )

    def window(self, samples: Floats) -> Stretch:
        """Decode frames x samples. Long silences aren't encoded, and sound that gives no words gets a second try."""
        sound = samples[kept := self._sounding(samples)]
        if self._is_steady(sound):
            return Stretch.silent(len(samples), self._params.blank)
        encoded = self._encode(sound)
        found = self._words(encoded)
        parts, done = [], 0
        for start, end in self._wordless(found, sound):
            again = self.joined(list(map(self._words, self._encode_anew(sound, start, end))))
            noise = 0 if self._word_count(found) else (end - start) * self._shift // _SECONDS_A_WORD
            if self._word_count(again) > noise:
                parts += [self._words(encoded[done:start], judged=False), again]
                done = end
        if parts:
            found = self.joined([*parts, self._words(encoded[done:], judged=False)])
        return found.spread(kept, len(samples))

    def search(self, encoded: Floats, banned: Flags | None = None) -> Stretch:
        """Search the encoder's frames as one sentence, perhaps with some units `banned`."""
        report_progress()
        if self._seconds < 0:
            raise Unavailable("the search ran past its deadline; send a shorter input or use narrower beams")
        began, weights, params = time.monotonic(), self._decoder.weights, self._params
        weights = weights if banned is None else weights.without(banned)
        steps, tokens, narrowed = search_window(weights, params, self._hints, readonly(encoded))
        self._seconds -= time.monotonic() - began
        if writing := orthography(self._units):  # punctuation for a word before the stretch isn't written
            stray = writing.trails[steps["unit"]] & ~params.begins_word[steps["unit"]]
            steps["output"][stray & tokens["wordless"][steps["source"]]] = 0
        cost = self._options.scales.total(steps["graph"], steps["acoustic"], params.begins_word[steps["unit"]])
        return Stretch.pruned(steps, cost, tokens, self._options.finite_lattice_beam, narrowed)

    def joined(self, stretches: list[Stretch]) -> Stretch:
        """Lay stretches end to end."""
        separators = np.flatnonzero(self._units.roles == SEPARATOR).tolist()
        stretches = [stretch for stretch in stretches if stretch.frames] or [Stretch.silent(0, -1)]
        return joined(stretches, separators[0] if separators else -1)

    def state_lattice(self, stretch: Stretch) -> StateLattice:
        """The stretch as what a decoder returns."""
        ended = joined([stretch, Stretch.silent(0, -1)], -1)  # a step into the last token is no part of any word
        entropy = FrameEntropy(None)
        entropy.add_measured(stretch.evidence)
        message = "too many paths stayed alive, so the beam was narrowed; a better path may exist"
        notices = (Notice("beam_narrowed", message),) if stretch.narrowed else ()
        beam = self._options.finite_lattice_beam
        return StateLattice(ended.steps, self._options.scales, beam, True, notices, entropy, _DRIFT)

    def _sounding(self, samples: Floats) -> Longs:
        """The frames that aren't in the middle of a long silence."""
        cut = WithoutSilence(Samples.of(samples.reshape(-1)), self._decoder.observation.sample_rate, samples.shape[1])
        kept = np.ones((len(all_samples(cut.samples)) // samples.shape[1], 1), np.float32)
        return np.flatnonzero(np.concatenate(list(cut.restore([kept], np.zeros(1, np.float32)))))

    def _is_steady(self, samples: Floats) -> bool:
        """Whether nothing happens in it. A clip that is too short to tell by its spectrum goes by its power."""
        if not samples.any() or is_silence(samples.reshape(-1), self._decoder.observation.sample_rate):
            return True
        power = samples.var(1)
        return _SHORTEST_WORD_SECONDS <= len(samples) * self._shift < 1 and power.max() < _STEADY * power.min()

    def _encode(self, samples: Floats) -> Floats:
        stage = begin_stage("observe")
        encoded = self._decoder.observation.encode(samples)
        begin_stage(stage)
        return encoded

    def _words(self, encoded: Floats, *, judged: bool = True) -> Stretch:
        """Search in the wanted script. If it is `judged`, a few unlikely words on their own give way to silence."""
        if not len(encoded):
            return Stretch.silent(0, -1)
        script, scripts = self._decoder.script, self._decoder.unit_scripts
        if script is None:
            found = self.search(encoded)
        else:  # names in Latin letters are usual in any script, but whole sentences are not
            found = self.search(encoded, ~np.isin(scripts, ("", script, LATIN)))
            written = scripts[found.best["unit"]]
            if (written == script).sum() < (~np.isin(written, ("", script))).sum():
                found = self.search(encoded, ~np.isin(scripts, ("", script)))
        return Stretch.silent(found.frames, self._params.blank) if judged and self._is_noise(found) else found

    def _word_count(self, found: Stretch) -> int:
        return int((self._params.begins_word[found.best["unit"]] & (found.best["output"] < 0)).sum())

    def _is_noise(self, found: Stretch) -> bool:
        """Whether it has only a few words and none is likely, which is what the network makes of music and noise."""
        if not 0 < self._word_count(found) <= _FEW_WORDS:
            return False
        lattice = word_lattice(self.state_lattice(found), self._units, self._space.vocabulary)
        path, spans = best_paths(lattice, 1)[0], word_spans(lattice, drift=_DRIFT)
        posteriors = spans.posterior[spans.span_of[path[lattice.word[path] > 0]]]
        return bool(posteriors.max(initial=0) < self._decoder.tuning.least_posterior)

    def _wordless(self, found: Stretch, samples: Floats) -> Iterator[tuple[int, int]]:
        """Yield the frames of each stretch that is loud for long enough, and yet gave no words."""
        power = np.einsum("ij,ij->i", samples, samples)
        loud = power > _LOUD * np.percentile(power, 95)
        starts, ends = found.spans(self._spoken)
        least = self._decoder.tuning.retry_seconds if len(starts) else _SHORTEST_WORD_SECONDS
        margin = round(_MARGIN_SECONDS / self._shift)
        for after, before in zip([0, *(ends + 1).tolist()], [*(starts - 1).tolist(), len(samples)], strict=True):
            if before > after and len(at := after + np.flatnonzero(loud[after:before])) * self._shift >= least:
                yield max(int(at[0]) - margin, after), min(int(at[-1]) + 1 + margin, before)

    def _encode_anew(self, samples: Floats, start: int, end: int) -> list[Floats]:
        """Encode a stretch by itself. If it is about all that was tried: in two halves, or if short, said twice."""
        part = samples[start:end]
        if len(part) < len(samples) * 0.9:
            return [self._encode(part)]
        if len(part) * self._shift < _LEAST_HALVED_SECONDS:
            return [self._encode(np.vstack((part, part)))[: len(part)]]
        third = len(part) // 3
        cut = third + int(np.argmin(np.square(part[third : 2 * third]).sum(1)))
        return [self._encode(part[:cut]), self._encode(part[cut:])]
