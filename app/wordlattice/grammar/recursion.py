"""Which rules refer to themselves, whether they are finite-state all the same, and how large they are."""

from collections.abc import Iterator
from typing import NamedTuple

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, suggestion
from wordlattice.grammar.rules import Alternatives, Expansion, Reference, Repeat, Series, check_size

_MOST_SUGGESTED = 200


class Cycle(NamedTuple):
    """Rules that all lead to each other. They do so only at their starts, or else only at their ends."""

    names: tuple[str, ...]
    at_start: bool


def find_cycles(bodies: dict[str, Expansion], start: Expansion, where: dict[str, str]) -> dict[str, Cycle]:
    """The cycle of each rule that `start` needs and that is in one.

    Refuses an undefined rule, recursion that no finite automaton can follow, and a grammar that would grow too large.
    """
    uses = {name: list(_references(body)) for name, body in bodies.items()}
    roots = list(_references(start))
    for name in (name for names in (where, roots, *uses.values()) for name in names if name not in bodies):
        advice = f"; {suggestion(name, bodies)}" if len(bodies) <= _MOST_SUGGESTED else ""
        raise InvalidInput(f"{where.get(name, '')}the rule {quoted(name)} is not defined{advice}")
    cycles: dict[str, Cycle] = {}
    sizes: dict[str, int] = {}
    silent = _Silence()
    for group in _groups(uses, roots):
        members = set(group)
        if not members.isdisjoint(uses[group[0]]):
            places = {place for name in group for place in _places(bodies[name], members, silent, True, True)}
            at_end = all(last for _, last in places)
            if not at_end and not all(first for first, _ in places):
                raise InvalidInput(
                    f"the rule {quoted(group[0])} leads back to itself with words on both sides, so it is not "
                    "finite-state; keep its recursion all at the end or all at the start, or use a repeat"
                )
            cycles |= dict.fromkeys(group, Cycle(tuple(group), not at_end))
        elif silent(bodies[group[0]]):
            silent.rules |= members
        sizes |= dict.fromkeys(group, check_size(sum(_size(bodies[name], sizes) for name in group)))
    check_size(_size(start, sizes))
    return cycles


def _children(expansion: Expansion) -> list[Expansion]:
    if isinstance(expansion, Series | Alternatives):
        return expansion[0]
    return [expansion.body] if isinstance(expansion, Repeat) else []


def _references(expansion: Expansion) -> Iterator[str]:
    waiting = [expansion]
    while waiting:
        if isinstance(part := waiting.pop(), Reference):
            yield part.name
        elif not isinstance(part, str):
            waiting += _children(part)


def _size(expansion: Expansion, sizes: dict[str, int]) -> int:
    """At least the number of steps that writing it out takes. A rule of the same cycle has no size yet."""
    if isinstance(expansion, str):
        return len(expansion.split()) or 1
    if isinstance(expansion, Reference):
        return 1 + sizes.get(expansion.name, 0)
    if isinstance(expansion, Repeat):
        copies = max(expansion.min_count, 1) if expansion.max_count is None else expansion.max_count
        return 1 + copies * (1 + _size(expansion.body, sizes))
    return sum([_size(child, sizes) for child in expansion[0]]) or 1


class _Silence:
    """Whether an expansion surely has no words. A rule must be added before it is asked about."""

    def __init__(self) -> None:
        self.rules: set[str] = set()
        self._known: dict[int, bool] = {}

    def __call__(self, expansion: Expansion) -> bool:
        if isinstance(expansion, str | Reference):
            return isinstance(expansion, Reference) and expansion.name in self.rules
        if id(expansion) not in self._known:
            self._known[id(expansion)] = all(map(self, _children(expansion)))
        return self._known[id(expansion)]


def _places(
    expansion: Expansion, members: set[str], silent: _Silence, first: bool, last: bool
) -> Iterator[tuple[bool, bool]]:
    """For each reference to a member: whether no word can come before it, and whether none can come after."""
    if isinstance(expansion, Reference):
        if expansion.name in members:
            yield first, last
    elif isinstance(expansion, Repeat):
        if expansion.max_count != 0:
            once = expansion.max_count == 1
            yield from _places(expansion.body, members, silent, first and once, last and once)
    elif isinstance(expansion, Alternatives):
        for option in expansion.options:
            yield from _places(option, members, silent, first, last)
    elif isinstance(expansion, Series):
        spoken = [at for at, part in enumerate(expansion.parts) if not silent(part)] or [-1]
        for at, part in enumerate(expansion.parts):
            yield from _places(part, members, silent, first and at == spoken[0], last and at == spoken[-1])


def _groups(uses: dict[str, list[str]], roots: list[str]) -> Iterator[list[str]]:
    """Tarjan's algorithm: the groups of rules that lead to each other, each after those that it uses."""
    low: dict[str, int] = {}
    waiting: list[str] = []
    calls = [("", -1, iter(roots))]  # a rule, its place among the waiting, and the rules that it has yet to visit
    while True:
        name, place, rest = calls[-1]
        if (used := next(rest, None)) is None:
            calls.pop()
            if not calls:
                return
            if low[name] == place:
                yield waiting[place:]
                low |= dict.fromkeys(waiting[place:], len(uses))
                del waiting[place:]
            used, name = name, calls[-1][0]
        elif used not in low:
            low[used] = len(waiting)
            calls.append((used, len(waiting), iter(uses[used])))
            waiting.append(used)
            continue
        low[name] = min(low.get(name, 0), low[used])
