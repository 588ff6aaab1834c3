"""The lattice of pieces for a stretch of frames, and how stretches are joined into a recording's lattice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Longs, Records, records
from wordlattice.core.lazy import lazy
from wordlattice.lattice.forward_backward import forward_backward, within_beam
from wordlattice.lattice.state_lattice import STEP, Steps


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some frames, decoded as a sentence of their own. Tokens count from 0, and the last step's target ends it."""

    steps: Steps
    cost: Doubles  # [step] scaled
    evidence: Doubles  # [frame, (entropy, spoken)] of the joint's output, as a mean over all paths
    narrowed: bool = False  # whether the cap on `max_active` pruned any path

    @staticmethod
    def pruned(steps: Steps, cost: Doubles, tokens: Records, beam: float, narrowed: bool) -> "Stretch":
        """Make it from what `search_window` left, keeping the paths within the beam."""
        source, target, end = steps["source"], steps["target"], len(tokens)
        alpha, beta = forward_backward(source, target, cost, end, summed=True)
        share = np.exp(np.minimum(beta[0] - alpha - beta, 0))[:end]
        evidence = [
            np.bincount(tokens["frame"], share * tokens[name], steps["frame"][-1]) for name in ("entropy", "spoken")
        ]
        kept = within_beam(source, target, cost, end, beam)
        steps, used = steps[kept], np.zeros(end + 1, np.bool_)
        used[steps["target"]] = True
        number = np.cumsum(used)
        steps["source"], steps["target"] = number[steps["source"]], number[steps["target"]]
        return Stretch(steps, cost[kept], np.stack(evidence, 1), narrowed)

    @staticmethod
    def silent(frames: int, unit: int) -> "Stretch":
        """One step that reads so many frames as the unit, and writes nothing."""
        return Stretch(records(STEP, 0, 1, frames, unit, 0, 0, 0, 0), np.zeros(1), np.zeros((frames, 2)))

    @property
    def frames(self) -> int:
        """Its length."""
        return len(self.evidence)

    @lazy
    def best(self) -> Steps:
        """The steps of its best path."""
        steps = self.steps
        return steps[within_beam(steps["source"], steps["target"], self.cost, steps["target"][-1], 0)]

    def spans(self, units: Flags) -> tuple[Longs, Longs]:
        """The first frame of each of the flagged units on the best path, and the frame after its last."""
        ends, wanted = self.best["frame"].astype(np.int64), units[self.best["unit"]]
        return np.append(0, ends[:-1])[wanted], ends[wanted]

    def spread(self, kept: Longs, frames: int) -> "Stretch":
        """Put back frames that were cut out. `kept` is the place of each of its own among so many."""
        steps, evidence = self.steps.copy(), np.zeros((frames, 2))
        steps["frame"], evidence[kept] = np.append(kept, frames)[steps["frame"]], self.evidence
        return replace(self, steps=steps, evidence=evidence)


def joined(stretches: Sequence[Stretch], separator: int) -> Stretch:
    """Lay stretches end to end. Between two, a step of no length reads the `separator`, so no word spans both."""
    parts, costs, token, frame = [], [], 0, 0
    for number, stretch in enumerate(stretches):
        for part in (Stretch.silent(0, separator), stretch) if number else (stretch,):
            steps = part.steps.copy()
            steps["source"] += token
            steps["target"] += token
            steps["frame"] += frame
            token, frame = int(steps["target"][-1]), frame + part.frames
            parts.append(steps)
            costs.append(part.cost)
    evidence = np.concatenate([stretch.evidence for stretch in stretches])
    return Stretch(np.concatenate(parts), np.concatenate(costs), evidence, any(each.narrowed for each in stretches))
