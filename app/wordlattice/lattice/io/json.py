"""Our own JSON."""

from typing import Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import MAX_WORD_LENGTH
from wordlattice.core.text import quoted
from wordlattice.lattice.io.raw import END, LARGEST_COST, EmptyLattice, RawLattice, check_arc_count
from wordlattice.lattice.lattice import Lattice, Scales

LatticeArc = TypedDict(
    "LatticeArc",
    {
        "from": int,
        "to": int,
        "word": str | None,
        "written": NotRequired[str],  # the word with its capitals and punctuation; on silence, the punctuation
        "graph_cost": float,
        "acoustic_cost": float,
        "lm_cost": NotRequired[float],
        "log_mass": float,
        "posterior": float,
    },
)


class LatticeJson(TypedDict):
    """Acyclic and word-aligned. Node 0 starts it and the last node ends it; `word` is null on silence."""

    version: Literal[1]
    frame_shift: float
    acoustic_scale: float
    graph_scale: float
    word_penalty: float
    node_frames: list[int]
    arcs: list[LatticeArc]


_SETTINGS = {
    "acoustic_scale": (1.0, 1e-6, 1e3),
    "graph_scale": (1.0, 0, 1e3),
    "word_penalty": (0.0, -1e3, 1e3),
    "frame_shift": (None, 1e-4, 10),
}


def write_json(lattice: Lattice, frame_shift: float) -> LatticeJson:
    """Write a lattice as our JSON, with posteriors."""
    words = (None, *lattice.words[1:])
    costs = (column.round(5).tolist() for column in (lattice.graph_cost, lattice.acoustic_cost, lattice.log_mass))
    ends = (lattice.source.tolist(), lattice.target.tolist())
    arcs: list[LatticeArc] = [
        {
            "from": source,
            "to": target,
            "word": words[word],
            "graph_cost": graph,
            "acoustic_cost": acoustic,
            "log_mass": mass,
            "posterior": posterior,
        }
        for source, target, word, graph, acoustic, mass, posterior in zip(
            *ends, lattice.word.tolist(), *costs, lattice.posterior.round(8).tolist(), strict=True
        )
    ]
    if lattice.lm_cost.any():
        for arc, cost in zip(arcs, lattice.lm_cost.round(5).tolist(), strict=True):
            arc["lm_cost"] = cost
    for at in np.flatnonzero(lattice.form).tolist():
        arcs[at]["written"] = lattice.forms[lattice.form[at]]
    return LatticeJson(
        version=1,
        frame_shift=frame_shift,
        acoustic_scale=lattice.scales.acoustic,
        graph_scale=lattice.scales.graph,
        word_penalty=lattice.scales.word_penalty,
        node_frames=lattice.frame.tolist(),
        arcs=arcs,
    )


def read_json(document: Any) -> RawLattice:
    """Read our JSON.

    From a lattice, or a whole reply that has one. Costs that are left out are 0.
    """
    if isinstance(document, dict) and "lattice" in document:
        document = document["lattice"]
    if not isinstance(document, dict) or not all(isinstance(document.get(n), list) for n in ("arcs", "node_frames")):
        raise InvalidInput("a JSON lattice is an object with the lists `node_frames` and `arcs`")
    if document.get("version", 1) != 1:
        raise InvalidInput(f"the lattice is of version {quoted(document['version'])}, but only 1 can be read")
    arcs = document["arcs"]
    check_arc_count(len(arcs))
    if not arcs:
        raise EmptyLattice("the lattice is empty: it has no arcs")
    if set(map(type, arcs)) != {dict}:
        raise InvalidInput("each of the lattice's `arcs` is an object")
    frame = _numbers(document["node_frames"], "each of `node_frames`", 0, 2**31, whole=True)
    source, target = (
        _numbers([arc.get(end) for arc in arcs], f"each arc's `{end}`", 0, len(frame) - 1, whole=True)
        for end in ("from", "to")
    )
    graph, acoustic, lm, log_mass = (
        _numbers([*(arc.get(name, 0) for arc in arcs), 0], f"each arc's `{name}`", least, LARGEST_COST)
        for name, least in (
            *((f"{part}_cost", -LARGEST_COST) for part in ("graph", "acoustic", "lm")),
            ("log_mass", 0),
        )
    )
    words = [arc.get("word") for arc in arcs]
    if not set(map(type, words)) <= {str, type(None)}:
        raise InvalidInput("in the lattice, each arc's `word` must be a string, or null for silence")
    table = {"": 0}
    label = np.array([*(table.setdefault(word or "", len(table)) for word in words), 0])
    written, forms = [arc.get("written", "") for arc in arcs], {"": 0}
    if set(map(type, written)) != {str} or max(map(len, written)) > MAX_WORD_LENGTH:
        raise InvalidInput(f"in the lattice, an arc's `written` is a string of up to {MAX_WORD_LENGTH} characters")
    form = np.array([*(forms.setdefault(text, len(forms)) for text in written), 0])
    *scales, shift = (
        float(_numbers([document[name]], f"`{name}`", *limits)[0]) if document.get(name) is not None else default
        for name, (default, *limits) in _SETTINGS.items()
    )
    return RawLattice(
        start=0,
        source=np.append(source, len(frame) - 1),
        target=np.append(target, END),
        label=label,
        graph_cost=graph,
        acoustic_cost=acoustic,
        length=np.append(frame[target] - frame[source], 0),
        names=list(table),
        log_mass=log_mass,
        lm_cost=lm,
        form=form,
        forms=tuple(forms),
        scales=Scales(*scales),  # type: ignore[arg-type]
        frame_shift=shift,
        first_frame=int(frame[0]),
    )


def _numbers(values: list[Any], what: str, least: float, most: float, *, whole: bool = False) -> np.ndarray:
    numbers = np.array(values, np.float64) if set(map(type, values)) <= {int, float} else np.array([np.nan])
    if not np.all((numbers >= least) & (numbers <= most)) or (whole and np.any(numbers % 1)):
        raise InvalidInput(
            f"in the lattice, {what} must be a {'whole ' if whole else ''}number from {least:g} to {most:g}"
        )
    return numbers.astype(np.int64) if whole else numbers
