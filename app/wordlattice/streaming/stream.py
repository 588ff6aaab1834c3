"""`Stream`: audio in chunks; words so far, and finished utterances, out."""

from collections.abc import Iterable, Sequence

from wordlattice.acoustic.band_levels import BandLevels
from wordlattice.audio.pcm_stream import Encoding, PcmReader
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.core.validation import check
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.grammar import GrammarRecognizer
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.result import Result
from wordlattice.streaming.endpointing import EndpointOverrides
from wordlattice.streaming.redecoding import RedecodingListener
from wordlattice.streaming.two_pass import TwoPassListener
from wordlattice.streaming.utterance import Listener
from wordlattice.streaming.utterance import Utterance as Utterance

USUAL_RATE = 8000
"""Vosk's default."""
_LONGEST_IN_A_GRAMMAR = 20.0  # seconds; half a sentence would match nothing
_READ_BYTES = 1 << 16


class Stream:
    """Recognises audio as it arrives.

    One speaker's audio, of any length. Results don't depend on how it is cut into chunks. It holds one utterance's
    samples and needs no closing. One thread may use it at a time.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        sample_rate: int | None = None,
        *,
        hints: Sequence[str] = (),
        language: str | None = None,
        encoding: Encoding | None = None,
        pause: float | None = None,
        longest: float | None = None,
        silence: float | None = None,
    ) -> None:
        """`sample_rate` and `encoding` are those of the chunks; a WAV header may state them instead.

        The last three are the fields of `EndpointOverrides`.
        """
        model = recognizer.model
        if model.observation is None:
            raise InvalidInput(f"model {model.name!r} has no observation model, so it can't take a stream of audio")
        if reason := model.lack((), language):
            raise InvalidInput(reason)
        if longest is None and isinstance(recognizer, GrammarRecognizer):
            longest = _LONGEST_IN_A_GRAMMAR
        own = check(EndpointOverrides, {"pause": pause, "longest": longest, "silence": silence}, "endpoint setting")
        rate, shift = model.observation.sample_rate, model.observation.frame_shift

        def decode(blocks: Iterable[Floats], samples: Floats) -> Result:
            levels = BandLevels.of(samples, rate) if model.times_by_sound else None
            emissions = Emissions(blocks, shift, len(samples) / rate, language=language, levels=levels)
            return recognizer.decode(emissions, hints=hints)

        kind = TwoPassListener if "scores" in model.abilities else RedecodingListener
        self._listener: Listener = kind(model, decode, own.over(model.tuning.endpointing))
        self._reader = PcmReader(rate, sample_rate, USUAL_RATE, encoding)

    @property
    def partial(self) -> str:
        """The words of the unfinished utterance so far. Any of them may still change."""
        return self._listener.partial

    def feed(self, chunk: bytes) -> list[Utterance]:
        """Take more audio. Returns the utterances that it completes."""
        pieces = (chunk[at : at + _READ_BYTES] for at in range(0, len(chunk), _READ_BYTES))
        return [utterance for piece in pieces for utterance in self._listener.take(self._reader.read(piece))]

    def flush(self) -> list[Utterance]:
        """End the utterance here. The stream may go on afterwards, and its times count on."""
        finished = self._listener.take(self._reader.flush())
        return [*finished, self._listener.finish(self._reader.seconds)]
