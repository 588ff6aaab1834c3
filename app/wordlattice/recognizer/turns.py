"""The words of several channels, put in the order of a conversation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from wordlattice.recognizer.records import Word
from wordlattice.recognizer.sentence_ends import ends_sentence
from wordlattice.text.scripts import join_words

_PAUSE_SECONDS = 0.5


@dataclass
class ChannelWord(Word):
    """A word, and the channel that it was heard on, counted from 0."""

    channel: int = field(kw_only=True)


@dataclass
class Turn:
    """What one channel says before another takes over."""

    channel: int
    start: float
    end: float
    text: str


def by_turns(channels: Iterable[Sequence[Word]]) -> list[ChannelWord]:
    """Merge the words of each channel, from channel 0 on, by when their phrases begin.

    A phrase runs to a pause or the end of a sentence, and is kept whole, so people who talk at once aren't interleaved.
    """
    phrases: list[list[ChannelWord]] = []
    for channel, words in enumerate(channels):
        for last, word in pairwise([None, *words]):
            assert word is not None
            if last is None or word.start - last.end >= _PAUSE_SECONDS or ends_sentence(last.word, word.word):
                phrases.append([])
            phrases[-1].append(ChannelWord(**vars(word), channel=channel))
    return [word for phrase in sorted(phrases, key=lambda phrase: phrase[0].start) for word in phrase]


def turns_of(words: Iterable[ChannelWord]) -> list[Turn]:
    """Group words that are in the order of `by_turns`."""
    groups = (list(group) for _, group in groupby(words, lambda word: word.channel))
    return [Turn(run[0].channel, run[0].start, run[-1].end, join_words([word.word for word in run])) for run in groups]
