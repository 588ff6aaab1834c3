"""Kaldi's context-dependent HMMs. A path costs what it does in the graph that `mkgraph.sh` builds."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wordlattice.compiler.compose_lexicon import Gap, Substitutions, substitute
from wordlattice.compiler.context_dependency import add_context
from wordlattice.compiler.topology.base import Topology
from wordlattice.compiler.topology.monophone import Loops, add_loops
from wordlattice.core.arrays import Ints, Longs, offsets_of
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.fst.fst import Fst
from wordlattice.fst.minimize import minimize
from wordlattice.fst.ops import splice, transducer
from wordlattice.kaldi.phones import POSITIONS
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.kaldi.transitions import Hmm

_PLACES = ("begin", "internal", "end", "singleton")


class TiedTopology(Topology):
    """Kaldi's tied-state HMMs: the H and the C of HCLG.

    Its graphs read transition ids. Where phones show their place in a word, a lexicon need not say it.
    """

    def __init__(
        self, system: KaldiSystem, silence: int, silence_prob: float, loop_scale: float, transition_scale: float
    ) -> None:
        """`silence` is the phone that may come between words, or 0."""
        assert system.tree is not None
        self._tree, self._model, self._names = system.tree, system.transitions, system.phones
        self._silence, self._transition_scale = silence, transition_scale
        self._positions = system.positions or dict.fromkeys(system.phones, "nonword")
        self.phones = {name: [phone] * 4 for phone, name in system.phones.items()}  # its number in each of _PLACES
        for phone, name in system.phones.items():
            if (place := self._positions[phone]) != "nonword":
                plain = name.removesuffix(POSITIONS[place])
                self.phones.setdefault(plain, [phone] * 4)[_PLACES.index(place)] = phone
        self.gap = Gap([silence] if silence else [], silence_prob)
        self.filler, self.garbage = (max(system.phones) + 1,), (max(system.phones) + 2,)

        model, owner, looping = self._model, self._model.table["state"], np.flatnonzero(self._model.table["loops"])
        loop, log_stay = np.zeros(len(model.tuples), np.int32), np.full(len(model.tuples), -np.inf)
        loop[owner[looping]], log_stay[owner[looping]] = looping + 1, model.log_probs[looping]
        log_leave = np.log(np.maximum(-np.expm1(log_stay), 1e-10))[owner]
        self._cost = -transition_scale * (model.log_probs - log_leave) - loop_scale * log_leave
        self._filler_label = len(owner) + 1
        stay_cost = -loop_scale * np.nan_to_num(log_stay, neginf=0)[owner]
        self._loops = Loops(np.r_[0, loop[owner], self._filler_label], np.r_[0, stay_cost, 0])
        self._onward = np.zeros(len(model.tuples), np.int64)  # [tuple] a unit that leaves it
        self._onward[owner[~model.table["loops"]]] = np.flatnonzero(~model.table["loops"])
        self._shape = tuple(model.tuples.max(0) + 1)
        keys = np.ravel_multi_index(tuple(model.tuples.T), self._shape)
        self._keys, self._tuple_of_key = np.sort(keys), np.argsort(keys)
        self._kinds: dict[Hmm, list[int]] = defaultdict(list)
        for phone, hmm in model.topology.items():
            self._kinds[hmm].append(phone)

    def symbols(self, phones: Sequence[str]) -> tuple[int, ...]:
        """The phones of one word, each in the variant for its place in the word."""
        known = self.phones
        if len(phones) == 1:
            return (known[phones[0]][3],)
        return (known[phones[0]][0], *[known[name][1] for name in phones[1:-1]], known[phones[-1]][2])

    def expand(self, fst: Fst, max_arcs: int, *, minimal: bool) -> Fst:
        """Add context, HMM states and self-loops, in the order of `mkgraph.sh`."""
        fst, windows = add_context(minimize(fst) if minimal else fst, self._tree.width, self._tree.centre, max_arcs)
        fst = self._with_hmms(fst, windows, max_arcs, minimal)
        return add_loops(minimize(fst) if minimal else fst, self._loops, max_arcs)

    def _with_hmms(self, fst: Fst, windows: Ints, max_arcs: int, minimal: bool) -> Fst:
        """A chain of states joins the prefix trees. Any other HMM is one symbol there, and replaced afterwards."""
        phone = windows[:, self._tree.centre]
        windows = np.where(windows >= self.filler[0], self._silence, windows)
        label, pieces = np.zeros(len(windows) + 1, np.int32), dict[int, Fst]()
        blocks = [(np.zeros((1, 0), np.int64), np.zeros(1)), (np.array([[self._filler_label]]), np.zeros(1))]
        label[1:][phone == self.filler[0]], count = 1, 2

        def as_pieces(some: list[Fst]) -> None:
            symbols = self._filler_label + 1 + len(pieces) + np.arange(len(some))
            pieces.update(zip(symbols.tolist(), some, strict=True))
            blocks.append((symbols[:, None], np.zeros(len(some))))

        if self.garbage[0] in phone:
            label[1:][phone == self.garbage[0]], count = 2, 3
            as_pieces([self._any_word])
        for hmm, phones in self._kinds.items():
            rows = np.flatnonzero(np.isin(phone, phones))
            tuples, which = _distinct_rows(self._tuples(hmm, windows[rows]))
            label[rows + 1], count = count + which, count + len(tuples)
            if _is_chain(hmm):
                units = self._onward[tuples]
                blocks.append((units + 1, self._cost[units].sum(1)))
            else:
                as_pieces([self._acceptor(hmm, row) for row in tuples.tolist()])
        readings = Substitutions(
            np.arange(count + 1),
            offsets_of(np.concatenate([np.full(*symbols.shape) for symbols, _ in blocks])),
            np.concatenate([symbols.ravel() for symbols, _ in blocks]).astype(np.int32),
            np.concatenate([costs for _, costs in blocks]).astype(np.float32),
        )
        fst.arcs["input"] = label[fst.arcs["input"]]
        return splice(
            substitute(minimize(fst) if minimal else fst, readings, max_arcs, share_last=True), pieces, max_arcs
        )

    def _tuples(self, hmm: Hmm, windows: Ints) -> Longs:
        """[window, HMM state but the last] The transition model's tuple; 0 for a state that reads no frame."""
        tuples = np.zeros((len(windows), len(hmm) - 1), np.int64)
        for number, state in enumerate(hmm):
            if state.forward_class >= 0:
                forward = loop = self._tree.pdfs(windows, np.full(len(windows), state.forward_class))
                if state.loop_class != state.forward_class:
                    loop = self._tree.pdfs(windows, np.full(len(windows), state.loop_class))
                wanted = (windows[:, self._tree.centre], np.full(len(windows), number), forward, loop)
                place = np.searchsorted(self._keys, np.ravel_multi_index(wanted, self._shape, mode="clip"))
                found = tuples[:, number] = self._tuple_of_key[np.minimum(place, len(self._keys) - 1)]
                if (wrong := (self._model.tuples[found] != np.stack(wanted, 1)).any(1)).any():
                    names = " ".join(self._names.get(phone, "<eps>") for phone in windows[wrong.argmax()].tolist())
                    raise InvalidInput(f"the tree gives the phones {names} an HMM that the model lacks")
        return tuples

    def _acceptor(self, hmm: Hmm, tuples: list[int]) -> Fst:
        """Without its self-loops."""
        arcs = []
        for source, (state, row) in enumerate(zip(hmm, tuples, strict=False)):
            for unit, (target, prob) in enumerate(state.transitions, self._model.first[row]):
                if target != source and state.forward_class >= 0:
                    arcs.append((source, unit + 1, 0, self._cost[unit], target))
                elif target != source and prob > 0:
                    arcs.append((source, 0, 0, -self._transition_scale * math.log(prob), target))
        return transducer(0, [np.inf] * len(tuples) + [0], *arcs)

    @lazy
    def _any_word(self) -> Fst:
        """A loop of phones, each as it sounds between silences."""
        phones = np.array([phone for phone in self._names if phone != self._silence])
        places = np.array([self._positions[phone] for phone in phones.tolist()])
        label, cost = np.arange(1, len(phones) + 1), math.log(len({self._names[p].split("_")[0] for p in phones}))
        moves = [(0, "begin", 1), (1, "internal", 1), (1, "end", 2), (0, "singleton", 2)]
        if "begin" not in places:
            moves = [(0, "nonword", 2), (2, "nonword", 2)]
        loop = transducer(0, [np.inf, np.inf, 0], *((a, label[places == place], 0, cost, b) for a, place, b in moves))
        windows = np.full((len(phones), self._tree.width), self._silence, np.int32)
        windows[:, self._tree.centre] = phones
        return self._with_hmms(loop, windows, 1 << 30, minimal=False)


def _is_chain(hmm: Hmm) -> bool:
    return all(
        state.forward_class >= 0 and [target for target, _ in state.transitions if target != number] == [number + 1]
        for number, state in enumerate(hmm[:-1])
    )


def _distinct_rows(rows: Longs) -> tuple[Longs, Longs]:
    """Like `np.unique` along the first axis with its inverse, and several times quicker."""
    which = first = np.zeros(len(rows), np.int64)
    for column in rows.T:
        _, first, which = np.unique(which << 32 | column, return_index=True, return_inverse=True)
    return rows[first], which
