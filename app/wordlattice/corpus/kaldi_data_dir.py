"""Kaldi's tables of recordings: script files such as `wav.scp`, and the `segments` and `utt2spk` beside one."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Literal, NamedTuple

from wordlattice.audio.read import Audio
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines

Kind = Literal["audio", "scores", "lattice"]
_OFFSET = re.compile(r"(.+):(\d{1,18})")


class Source(NamedTuple):
    """One recording, matrix or lattice of a corpus, which is read when it is wanted."""

    name: str
    kind: Kind
    load: Callable[[], Any]  # an open binary file, `Audio`, or an archive's entry; raises `InvalidInput` or `OSError`
    speaker: str | None = None
    span: tuple[float, float] | None = None  # the seconds of the file that are meant; see `cut`
    channel: int | None = None  # the one that `segments` names
    path: Path | None = None  # its file, unless it is part of an archive or comes from a pipe


def script_entries(script: Path) -> Iterator[tuple[str, Path, int | None]]:
    """Each name with its file, and its offset in an archive. A relative path starts here, or near the script."""
    homes = (Path(), *script.absolute().parents[:3])
    for line, name, rest in _table_rows(script):
        if rest.endswith("|"):
            raise InvalidInput(f"line {line} is a command, and commands are never run; list the audio files themselves")
        place = _OFFSET.fullmatch(rest)
        written = place[1] if place else rest.strip('"')
        path = next((home / written for home in homes if (home / written).is_file()), Path(written))
        yield name, path, int(place[2]) if place else None


def utterances(recordings: list[Source], folder: Path) -> list[Source]:
    """The recordings of a data folder's `wav.scp`, as its `segments` cut them and with its speakers."""
    if (path := folder / "segments").is_file():
        whole = {source.name: source for source in recordings}
        with errors_name_file(path):
            recordings = [_segment(line, name, rest.split(), whole) for line, name, rest in _table_rows(path)]
    if (path := folder / "utt2spk").is_file():
        with errors_name_file(path):
            speakers = {name: speaker for _, name, speaker in _table_rows(path)}
        recordings = [source._replace(speaker=speakers.get(source.name)) for source in recordings]
    return recordings


def cut(sources: Sequence[Source], read: Callable[[Any, int | None], Audio]) -> list[Source]:
    """Make each source with a span load just that. `read` decodes a file's channel; the last few are remembered."""
    lock = Lock()

    @lru_cache(4)
    def whole(load: Callable[[], Any], channel: int | None) -> Audio:
        with load() as file:
            return read(file, channel)

    def part(load: Callable[[], Any], channel: int | None, start: float, end: float) -> Audio:
        with lock:
            audio = whole(load, channel)
        if start >= audio.duration:
            raise InvalidInput(f"it starts at {start} s, but its recording lasts {audio.duration:.2f} s")
        return audio.between(start, None if end < 0 else end)

    return [
        source._replace(load=partial(part, source.load, source.channel, *source.span)) if source.span else source
        for source in sources
    ]


def _segment(line: int, name: str, fields: list[str], whole: dict[str, Source]) -> Source:
    if fields[0] not in whole:
        raise InvalidInput(f"line {line}: wav.scp has no recording {quoted(fields[0])}")
    try:
        start, end = map(float, fields[1:3])
        channel = int({"A": "0", "B": "1"}.get(fields[3], fields[3])) if len(fields) == 4 else None
        if 0 <= start < 1e9 and (start < end < 1e9 or end == -1) and len(fields) <= 4 and (channel or 0) >= 0:
            return whole[fields[0]]._replace(name=name, span=(start, end), channel=channel)
    except ValueError:
        pass
    expected = "an utterance, its recording, its start and end in seconds, and perhaps a channel from 0"
    raise InvalidInput(f"line {line}: expected {expected}")


def _table_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(split_lines(decode_text(path.read_bytes())), 1):
        if fields := line.split(None, 1):
            if len(fields) < 2 or "\0" in line:
                raise InvalidInput(f"line {number}: expected a recording's name and more, got {quoted(line)}")
            yield number, fields[0], fields[1].strip()
