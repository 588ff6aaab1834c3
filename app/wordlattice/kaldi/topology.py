"""Each phone's HMM."""

from typing import NamedTuple

from wordlattice.core.errors import InvalidInput
from wordlattice.kaldi.objects import Reader

MAX_PHONE = 1 << 20


class HmmState(NamedTuple):
    forward_class: int  # the pdf class of the transitions that leave the state; -1 if it reads no frame
    loop_class: int  # that of its self-loop, which differs only in chain models
    transitions: tuple[tuple[int, float], ...]  # each one's target and initial probability


Hmm = tuple[HmmState, ...]
"""State 0 starts. The last state ends, and reads no frame."""
Topology = dict[int, Hmm]
"""By phone number."""


def read_topology(reader: Reader) -> Topology:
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


def _binary_entries(reader: Reader) -> Topology:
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


def _text_entries(reader: Reader) -> Topology:
    topology: Topology = {}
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
