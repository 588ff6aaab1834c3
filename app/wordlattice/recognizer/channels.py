"""`MultichannelResult`: a recording whose channels were each decoded by themselves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wordlattice.core.errors import Notice
from wordlattice.core.lazy import lazy
from wordlattice.models.model import Model
from wordlattice.recognizer.records import CharacterEntry, IndexEntry
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.turns import ChannelWord, Turn, by_turns, turns_of


@dataclass
class ChannelEntry(IndexEntry):
    """An index entry, and the channel that it was heard on, counted from 0."""

    channel: int = field(kw_only=True)


@dataclass
class ChannelCharacterEntry(ChannelEntry, CharacterEntry):
    """The same, with the frames of its characters."""


@dataclass(frozen=True, eq=False)
class MultichannelResult:
    """A `Result` for each channel of a recording, on one clock, and the conversation that they make."""

    channels: tuple[Result, ...]  # at least one

    @property
    def model(self) -> Model | None:
        """The model that decoded every channel."""
        return self.channels[0].model

    @property
    def duration(self) -> float:
        """The recording's length in seconds."""
        return self.channels[0].duration

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """The channels' warnings, each once."""
        return merged_warnings([result.warnings for result in self.channels])

    @lazy
    def words(self) -> list[ChannelWord]:
        """The words of each channel's best path, turn by turn."""
        return by_turns(result.best.words for result in self.channels)

    @lazy
    def turns(self) -> list[Turn]:
        """The conversation, with who spoke when."""
        return turns_of(self.words)

    @property
    def text(self) -> str:
        """The conversation, with a line for each turn."""
        return "\n".join(turn.text for turn in self.turns)

    def index(self, **options: Any) -> list[ChannelEntry]:
        """The entries of all the channels' indexes, most probable first. The options are those of `Result.index`."""
        return merged_index([result.index(**options) for result in self.channels], options.get("size"))


def merged_index(indexes: Iterable[Sequence[IndexEntry]], size: int | None) -> list[ChannelEntry]:
    """Join the channels' indexes, and keep the `size` most probable entries."""
    entries = [
        (ChannelCharacterEntry if isinstance(entry, CharacterEntry) else ChannelEntry)(**vars(entry), channel=channel)
        for channel, index in enumerate(indexes)
        for entry in index
    ]
    return sorted(entries, key=lambda entry: -entry.posterior)[:size]


def merged_warnings(channels: Sequence[Sequence[Notice]]) -> tuple[Notice, ...]:
    """Join the channels' warnings. One that they don't all share names its channel."""
    shared = [notice for notice in channels[0] if all(notice in others for others in channels)]
    own = (
        replace(notice, message=f"channel {channel}: {notice.message}")
        for channel, notices in enumerate(channels)
        for notice in notices
        if notice not in shared
    )
    return (*shared, *own)
