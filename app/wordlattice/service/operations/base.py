"""What every operation on a posted input shares: its options, read from fields, and its one input."""

import re
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import orjson
from pydantic import BaseModel

from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.text import decode_text, quoted, split_lines
from wordlattice.core.validation import check
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.service import Service

InputKind = Literal["audio", "scores", "lattice"]
INPUT_KINDS: tuple[InputKind, ...] = typing.get_args(InputKind)
MAX_OPTIONS, MAX_BRACKETS = 100, 500_000
_JSON_STRINGS = re.compile(r'\[\s*("[^\n]|\]$)')
Options = TypeVar("Options", bound=BaseModel)
Outcome = TypeVar("Outcome")
Later = TypeVar("Later")


class FromFile(NamedTuple):
    """Annotates an option that may be sent as a file, with how its bytes become its value."""

    read: Callable[[bytes], Any]
    may_be_empty: bool = False


class OnlyFor(frozenset[InputKind]):
    """Annotates an option that applies to some kinds of input only."""


class Nested:
    """Annotates a list of lists. When its field is repeated, each is one item, even if it is a JSON list."""


def read_lines(data: bytes) -> list[Any]:
    """A file's items: one a line, or a JSON list of strings. A line such as `[noise]` is no JSON."""
    text = decode_text(data).strip()
    return _items(text) if _JSON_STRINGS.match(text) else [line.strip() for line in split_lines(text) if line.strip()]


TEXT_FILE, LINES_FILE = FromFile(decode_text, may_be_empty=True), FromFile(read_lines, may_be_empty=True)
CHOICES_FILE = FromFile(read_lines)
"""Lines of which there must be some, since with none the option would silently not apply."""


@dataclass(frozen=True, slots=True)
class Input:
    """A request's audio, scores or lattice."""

    kind: InputKind
    content: Any  # an open binary file, or a value from a JSON body
    name: str = "recording"  # what CTM lines and archive entries are called
    speaker: Recognizer | None = None  # observes the audio in the model's place; see `Recognizer.for_speaker`

    def read(self) -> Any:
        """The file's bytes, or the JSON value. A JSON string is a file's text."""
        if isinstance(self.content, str):
            return self.content.encode()
        return self.content.read() if hasattr(self.content, "read") else self.content


@dataclass(frozen=True, slots=True)
class Task(Generic[Options]):
    """One request to an operation: its checked options and its input."""

    options: Options
    input: Input
    target: Mapping[str, str] = field(default_factory=dict)  # the parameters in a route's path
    asked_at: float | None = None  # for a job: when it was accepted
    conditions: Mapping[str, str] = field(default_factory=dict)  # HTTP's, such as {"if-none-match": "*"}


class Rendered(NamedTuple):
    """A reply that is ready to be sent or printed."""

    body: bytes
    media_type: str
    warnings: Sequence[Notice] = ()

    @staticmethod
    def json(reply: Mapping[str, Any]) -> "Rendered":
        """Render a reply as JSON."""
        return Rendered(orjson.dumps(reply), "application/json", reply.get("warnings", ()))

    @staticmethod
    def text(text: str, media_type: str, warnings: Sequence[Notice]) -> "Rendered":
        """Render text as UTF-8."""
        return Rendered(text.encode(), f"{media_type}; charset=utf-8", warnings)


@dataclass(frozen=True, slots=True)
class Plan(Generic[Outcome]):
    """Work whose options have been checked, and that hasn't begun."""

    model: str | None  # the loaded model that will do it, if any
    run: Callable[[], Outcome]

    def then(self, finish: Callable[[Outcome], Later]) -> "Plan[Later]":
        """The same work, with one more step."""
        return Plan(self.model, lambda: finish(self.run()))


@dataclass(frozen=True, eq=False)
class Operation(Generic[Options]):
    """The work of a route or a command. `reply` is the type of its JSON, and `media_types` are its other forms."""

    name: str
    description: str
    options: type[Options]
    inputs: tuple[InputKind, ...]
    plan: Callable[[Service, Task[Options]], Plan[Rendered]]
    reply: Any
    media_types: Sequence[str] = ()

    def run(self, service: Service, task: Task[Options]) -> Rendered:
        """Do the work, and return the reply."""
        return self.plan(service, task).run()

    def validate(self, service: Service, task: Task[Options]) -> str | None:
        """Refuse all that can be refused without reading audio or searching. Returns the model that would run."""
        return self.plan(service, task).model

    def task(
        self, fields: Iterable[tuple[str, Any]], inputs: Sequence[Input], target: Mapping[str, str] | None = None
    ) -> Task[Options]:
        """Read a request's fields, and pair them with its one input."""
        return self.task_of(self.read_options(fields), inputs, target)

    def task_of(
        self, options: Options, inputs: Sequence[Input], target: Mapping[str, str] | None = None
    ) -> Task[Options]:
        """Pair options with a request's one input, refusing those that don't apply to its kind."""
        if len(inputs) != 1 or inputs[0].kind not in self.inputs:
            raise InvalidInput(f"send exactly one input: a file part named {self.input_names}")
        for name in sorted(options.model_fields_set):
            kinds = self._only_for.get(name, INPUT_KINDS)
            if inputs[0].kind not in kinds and getattr(options, name) not in (None, []):
                raise InvalidInput(f"`{name}` doesn't apply to {inputs[0].kind}")
        return Task(options, inputs[0], target or {})

    def read_options(self, fields: Iterable[tuple[str, Any]]) -> Options:
        """Check a request's fields as the operation's options.

        A list is repeated fields or a JSON list, and a file is given as its bytes. An empty field is no field.
        """
        try:
            return check(self.options, self._gathered(fields), "option")
        except RecursionError:
            raise InvalidInput("an option's lists or objects are nested too deeply") from None

    def _gathered(self, fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        given: dict[str, list[Any]] = defaultdict(list)
        for name, value in fields:
            if isinstance(value, bytes):
                given[name].append(self._read_file(name, value))
            elif value is not None and (value != "" or name == "blank" or (name == "units" and name in given)):
                given[name.removesuffix("[]")].append(value)
            if len(given) > MAX_OPTIONS:
                raise TooLarge(f"a request may have {MAX_OPTIONS} different options")
        options = {}
        for name, values in given.items():
            if len(values) > 1 and name in self._marked(Nested):
                options[name] = [_items(value) for value in values]
            elif name in self._lists:
                options[name] = [item for value in values for item in _items(value)]
            elif any(str(value) != str(values[0]) for value in values[1:]):
                raise InvalidInput(f"the option {quoted(name)} is given more than once, with different values")
            else:
                options[name] = values[0]
        return options

    @property
    def input_names(self) -> str:
        """The names of its kinds of input, for a message."""
        return " or ".join(f"`{kind}`" for kind in self.inputs)

    def _read_file(self, name: str, data: bytes) -> Any:
        if name not in self._files:
            raise InvalidInput(f"the file part {quoted(name)} is unknown; an input is named {self.input_names}")
        try:
            if not self._files[name].may_be_empty and not data.removeprefix(b"\xef\xbb\xbf").strip(b"[] \t\r\n"):
                raise InvalidInput("it is empty")
            return self._files[name].read(data)
        except InvalidInput as error:
            raise type(error)(f"the {name} file can't be read: {error}") from None

    def _marked(self, mark: type) -> dict[str, Any]:
        fields = self.options.model_fields.items()
        return {name: item for name, info in fields for item in info.metadata if isinstance(item, mark)}

    @lazy
    def _files(self) -> dict[str, FromFile]:
        return self._marked(FromFile)

    @lazy
    def _only_for(self) -> dict[str, OnlyFor]:
        return self._marked(OnlyFor)

    @lazy
    def _lists(self) -> set[str]:
        return {
            name
            for name, info in self.options.model_fields.items()
            if list in map(typing.get_origin, (info.annotation, *typing.get_args(info.annotation)))
        }


def _items(value: Any) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        if value.count("[") + value.count("{") > MAX_BRACKETS:
            raise TooLarge(f"a list that is sent as text may have {MAX_BRACKETS} opening brackets")
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError as error:
            if _JSON_STRINGS.match(value):
                raise InvalidInput(f"{quoted(value)} begins as a JSON list, but is none: {error}") from None
    return value if isinstance(value, list) else [value]
