"""A result in the format that a request asked for."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from wordlattice.core.errors import Notice
from wordlattice.lattice.lattice import Lattice
from wordlattice.recognizer.records import Cost, Hypothesis, IndexEntry, UnitRun, Word
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcripts import TRANSCRIPTS, Transcript
from wordlattice.service.operation import Rendered
from wordlattice.service.options import DecodeOptions

DEFAULT_NBEST = 10
MEDIA_TYPES = [media_type for media_type, _ in TRANSCRIPTS.values()]

LatticeArc = TypedDict(
    "LatticeArc",
    {
        "from": int,
        "to": int,
        "word": str | None,
        "graph_cost": float,
        "acoustic_cost": float,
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


class DecodeReply(TypedDict):
    """The best path, and the parts that `include` named."""

    model: str | None
    duration: float
    sample_rate: int | None
    frames: int
    frame_shift: float
    text: str
    confidence: float
    cost: Cost
    words: list[Word]
    warnings: list[Notice]
    hints: NotRequired[list[str]]
    nbest: NotRequired[list[Hypothesis]]
    lattice: NotRequired[LatticeJson]
    index: NotRequired[list[IndexEntry]]
    path: NotRequired[list[UnitRun]]


def render(result: Result, options: DecodeOptions, recording: str) -> Rendered:
    if options.format == "json":
        return Rendered.json(_reply(result, options))
    media_type, write = TRANSCRIPTS[options.format]
    return Rendered.text(write(Transcript(result.best.words, recording, result.duration)), media_type, result.warnings)


def _reply(result: Result, options: DecodeOptions) -> DecodeReply:
    best = result.best
    reply = DecodeReply(
        model=result.model.name,
        duration=round(result.duration, 4),
        sample_rate=result.sample_rate,
        frames=result.frames,
        frame_shift=result.frame_shift,
        text=best.text,
        confidence=best.confidence,
        cost=best.cost,
        words=best.words,
        warnings=list(result.warnings),
    )
    if options.hints:
        reply["hints"] = list(result.hints)
    if options.nbest or "nbest" in options.include:
        wanted = options.nbest or DEFAULT_NBEST
        reply["nbest"] = result.nbest(wanted)
        if len(reply["nbest"]) < wanted:
            message = f"{len(reply['nbest'])} of the {wanted} word sequences asked for were found within lattice_beam"
            reply["warnings"].append(Notice("short_nbest", message))
    if "lattice" in options.include:
        reply["lattice"] = lattice_json(result.lattice, result.frame_shift)
    if "index" in options.include:
        reply["index"] = result.index(
            merged=options.index_spans == "merged",
            min_posterior=options.index_min_posterior,
            best_only=options.index_best_only,
            size=options.index_size,
        )
    if "path" in options.include:
        reply["path"] = result.path()
    return reply


def lattice_json(lattice: Lattice, frame_shift: float) -> LatticeJson:
    words = (None, *lattice.words[1:])
    costs = (column.round(5).tolist() for column in (lattice.graph_cost, lattice.acoustic_cost, lattice.log_mass))
    ends = (lattice.source.tolist(), lattice.target.tolist())
    return LatticeJson(
        version=1,
        frame_shift=frame_shift,
        acoustic_scale=lattice.scales.acoustic,
        graph_scale=lattice.scales.graph,
        word_penalty=lattice.scales.word_penalty,
        node_frames=lattice.frame.tolist(),
        arcs=[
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
        ],
    )
