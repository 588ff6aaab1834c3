"""Each phone's HMM, and the transition model, which begins every model file and says what each transition id means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, offsets_of, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_UNITS
from wordlattice.kaldi.io import KaldiReader, bounded
from wordlattice.units.transitions import TRANSITION, Transitions

MAX_PHONE = 1 << 20
_ROUNDING = 1e-3


class HmmState(NamedTuple):
    """One state of a phone's HMM."""

    forward_class: int  # the pdf class of the transitions that leave the state; -1 if it reads no frame
    loop_class: int  # that of its self-loop, which differs only in chain models
    transitions: tuple[tuple[int, float], ...]  # each one's target and initial probability


Hmm = tuple[HmmState, ...]
"""State 0 starts. The last state ends, and reads no frame."""
HmmTopology = dict[int, Hmm]
"""By phone number."""


def read_topology(reader: KaldiReader) -> HmmTopology:
    """Read an `HmmTopology`."""
    reader.expect("<Topology>")
    topology = _binary_entries(reader) if reader.binary else _text_entries(reader)
    reader.expect("</Topology>")
    if not topology or not 0 < min(topology) <= max(topology) <= MAX_PHONE:
        raise InvalidInput(f"its topology must number its phones from 1 to {MAX_PHONE}")
    for phone, hmm in topology.items():
        targets = [target for state in hmm for target, _ in state.transitions]
        if not targets or hmm[-1].transitions or not 0 <= min(targets) <= max(targets) < len(hmm):
            raise InvalidInput(f"the HMM of phone {phone} has a transition out of its last state, or to no state")
    return topology


def _binary_entries(reader: KaldiReader) -> HmmTopology:
    phones, entry_of = reader.integers().tolist(), reader.integers().tolist()
    count = reader.integer()
    two_classes = count == -1

    def state() -> HmmState:
        forward = reader.integer()
        loop = reader.integer() if two_classes else forward
        return HmmState(forward, loop, tuple((reader.integer(), reader.real()) for _ in range(reader.count())))

    entries = [tuple(state() for _ in range(reader.count())) for _ in range(reader.count() if two_classes else count)]
    try:
        by_number = dict(enumerate(entries))  # a list would take -1, the mark of no entry
        return {phone: by_number[entry_of[phone]] for phone in phones}
    except LookupError:
        raise InvalidInput("its topology is damaged") from None


def _text_entries(reader: KaldiReader) -> HmmTopology:
    topology: HmmTopology = {}
    while reader.accept("<TopologyEntry>"):
        reader.expect("<ForPhones>")
        phones, states = [], list[HmmState]()
        while not reader.accept("</ForPhones>"):
            phones.append(reader.integer())
        while reader.accept("<State>"):
            reader.expect(str(len(states)))
            forward = reader.integer() if reader.accept("<PdfClass>") or reader.accept("<ForwardPdfClass>") else -1
            loop, transitions = reader.integer() if reader.accept("<SelfLoopPdfClass>") else forward, []
            while reader.accept("<Transition>"):
                transitions.append((reader.integer(), reader.real()))
            reader.expect("</State>")
            states.append(HmmState(forward, loop, tuple(transitions)))
        reader.expect("</TopologyEntry>")
        topology |= dict.fromkeys(phones, tuple(states))
    return topology


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """Kaldi's `TransitionModel`.

    A tuple is an HMM state of a phone with its pdfs. Its transitions are consecutive units, in the HMM's order. Unit n
    is Kaldi's transition id n + 1.
    """

    topology: HmmTopology
    tuples: Ints  # [tuple] phone, HMM state, forward pdf, self-loop pdf
    first: Longs  # [tuple] its first unit, and after the last the number of units
    target: Ints  # [unit] the HMM state that it leads to
    log_probs: Doubles  # [unit]

    @property
    def pdfs(self) -> int:
        """The number of pdfs."""
        return int(self.tuples[:, 2:].max()) + 1

    @property
    def is_chain(self) -> bool:
        """Whether it has a chain model's topology, in which a self-loop has a pdf of its own."""
        return any(state.forward_class != state.loop_class for hmm in self.topology.values() for state in hmm)

    @lazy
    def table(self) -> Transitions:
        """What the search needs to know of each transition."""
        owner = np.repeat(np.arange(len(self.tuples)), np.diff(self.first))
        phone, state, forward_pdf, loop_pdf = self.tuples[owner].T
        last = np.array([len(self.topology.get(number, ())) - 1 for number in range(phone.max() + 1)])
        table = np.empty(len(owner), TRANSITION)
        table["phone"], table["state"] = phone, owner
        table["loops"], table["exits"] = self.target == state, self.target == last[phone]
        table["column"] = np.where(table["loops"], loop_pdf, forward_pdf)
        return readonly(table)


def read_transition_model(reader: KaldiReader) -> TransitionModel:
    """Read a `TransitionModel`."""
    if not reader.accept("<TransitionModel>"):
        raise InvalidInput("it is not a Kaldi acoustic model: it doesn't begin with a transition model")
    topology = read_topology(reader)
    name = "Tuples" if reader.peek() == "<Tuples>" else "Triples"
    reader.expect(f"<{name}>")
    columns = [0, 1, 2, 3 if name == "Tuples" else 2]
    tuples = reader.integer_run(reader.count() * (columns[-1] + 1)).reshape(-1, columns[-1] + 1)[:, columns]
    reader.expect(f"</{name}>", "<LogProbs>")
    log_probs = reader.array().ravel()[1:].astype(np.float64)
    reader.expect("</LogProbs>", "</TransitionModel>")
    if not len(tuples) or tuples.min() < 0 or tuples[:, 2:].max() >= MAX_UNITS:
        raise InvalidInput(f"its transition model must have from 1 to {MAX_UNITS} pdfs")
    try:
        leaving = [topology[phone][state].transitions for phone, state in tuples[:, :2].tolist()]
    except LookupError:
        raise InvalidInput("its transition model names an HMM state that its topology lacks") from None
    first = offsets_of(list(map(len, leaving)))
    if first[-1] != len(log_probs):
        raise InvalidInput(f"it has {first[-1]} transitions, but {len(log_probs)} probabilities")
    if bounded(log_probs, "its transition model").max(initial=0) > _ROUNDING:
        raise InvalidInput("its transition model has a probability above 1")
    targets = np.array([target for transitions in leaving for target, _ in transitions], np.int32)
    return TransitionModel(topology, tuples, first, targets, log_probs)
