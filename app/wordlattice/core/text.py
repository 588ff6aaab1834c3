"""From files and bytes to text."""

import bz2
import difflib
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from wordlattice.core.errors import InvalidInput, ModelError, TooLarge
from wordlattice.core.limits import MAX_ARCHIVE_ENTRIES
from wordlattice.core.sniff import sniff

T = TypeVar("T")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_BZIP2, _XZ = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"), b"\xfd7zXZ\0"


def decode_text(data: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark."""
    if data.count(b"\0", 0, 1000) > 1:
        raise InvalidInput("it is not UTF-8 text (it has zero bytes, as UTF-16 has); save it as UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"it is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def split_lines(text: str) -> list[str]:
    """Lines under any newline convention. `str.splitlines` also breaks at characters that can be units."""
    return re.split("\r\n|\r|\n", text)


def composed(text: str) -> str:
    """Typed words as units and lexicons have them: accents joined to their letters, and plain apostrophes."""
    return unicodedata.normalize("NFC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def read_model_file(path: Path) -> bytes:
    """The bytes of a file in a model folder, plain or compressed by gzip, bzip2 or xz."""
    if sniff(data := path.read_bytes()) == "gzip":
        return gunzip(data)
    try:
        if _BZIP2.match(data):
            return bz2.decompress(data)
        return lzma.decompress(data) if data.startswith(_XZ) else data
    except (OSError, ValueError, lzma.LZMAError) as error:
        raise InvalidInput(f"its compressed data is damaged ({error})") from None


def gunzip(data: bytes | memoryview, max_bytes: int = -1) -> bytes:
    """Unpack gzip data. Raises `TooLarge` past `max_bytes`, if that is given."""
    try:
        with gzip.open(io.BytesIO(data)) as file:
            unpacked = file.read(max_bytes)
            if file.read(1):
                raise TooLarge(f"the file unpacks to more than {max_bytes} bytes; send only the part that is needed")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InvalidInput(f"its gzip data is damaged ({error})") from None
    return unpacked


@contextmanager
def errors_name_file(path: Path | str) -> Iterator[None]:
    """Turn a reader's complaint into a `ModelError` that names the file."""
    try:
        yield
    except InvalidInput as error:
        raise ModelError(f"{path}: {error}") from None
    except OSError as error:
        raise ModelError(f"{error.filename or path}: {error.strerror or error}") from None


def quoted(text: object) -> str:
    """A user's value, quoted and short enough for a message."""
    value = str(text)
    return repr(value if len(value) <= 40 else value[:40] + "...")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name[:100].lower(), choices, 1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"known are: {', '.join(choices) or 'none'}"


def pick_entry(entries: Iterable[tuple[str, T]], key: str | None, kind: str) -> tuple[str, T] | None:
    """The entry of a Kaldi archive that has this key, or else its only one. `kind` is what it holds, in the plural."""
    keys, only = list[str](), None
    for count, entry in enumerate(entries, 1):
        if count > MAX_ARCHIVE_ENTRIES:
            raise TooLarge(f"a Kaldi archive may hold {MAX_ARCHIVE_ENTRIES} {kind}; send only the one to decode")
        if entry[0] == key:
            return entry
        keys, only = [*keys[:3], entry[0]], entry
    some = ", ".join(map(quoted, keys[:3])) + (", ..." if len(keys) > 3 else "")
    if key is not None:
        raise InvalidInput(f"the archive has no key {quoted(key)}; it has {some if any(keys) else 'no keys'}")
    if len(keys) > 1:
        raise InvalidInput(f"the Kaldi archive holds several {kind} ({some}); pick one with `key`")
    return only


def listed(items: Sequence[str], most: int = 100) -> str:
    """Join the first few items with commas, and count the rest."""
    named = ", ".join(items[:most])
    return f"{named}, and {len(items) - most} more" if len(items) > most else named
