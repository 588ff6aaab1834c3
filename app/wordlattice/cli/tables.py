"""Scores as text. The summary's lines are those of Kaldi's `compute-wer`, which scripts often read."""

from collections.abc import Iterator

from wordlattice.service.evaluating import ErrorCounts, SweepPoint
from wordlattice.service.totals import Scored, Summary

_WIDTH, _ABSENT = 110, "***"


def aligned_text(name: str, scored: Scored) -> str:
    """The reference over the hypothesis, with a letter under each error."""
    best, oracle = scored.best, scored.oracle
    rows, width = [["", "", ""]], 0
    for step, (said, heard) in zip(best.steps.tolist(), best.pairs(), strict=True):
        cells = (said or _ABSENT, heard or _ABSENT, " SDI"[step])
        size = max(map(len, cells)) + 1
        if width and width + size > _WIDTH:
            rows.append(["", "", ""])
        rows[-1] = [row + cell.ljust(size) for row, cell in zip(rows[-1], cells, strict=True)]
        width = len(rows[-1][0])
    lines = [f"{name}: {best.errors.total} wrong of {best.errors.words}"]
    lines += (
        f"  {label} {text}".rstrip() for row in rows for label, text in zip(("ref", "hyp", "   "), row, strict=True)
    )
    if oracle and oracle is not best:
        lines.append(f"  oracle, {oracle.errors.total} wrong: {' '.join(oracle.heard)}")
    return "\n".join(filter(None, lines)) + "\n\n"


def summary_text(summary: Summary) -> str:
    wrong, count = summary["wrong_utterances"], summary["utterances"]
    lines = [f"%WER {_counted(summary)}", f"%SER {100 * wrong / count:.2f} [ {wrong} / {count} ]"]
    if summary["oracle"]:
        lines.append(f"%ORACLE {_counted(summary['oracle'])}")
    lines.append(f"Scored {count} sentences, {summary['unscored']} not present in hyp.")
    if summary["sweep"]:
        lines += ["", *_sweep_table(summary["sweep"])]
    return "\n".join(lines) + "\n"


def _counted(counts: ErrorCounts) -> str:
    kinds = f"{counts['insertions']} ins, {counts['deletions']} del, {counts['substitutions']} sub"
    return f"{100 * counts['wer']:.2f} [ {counts['errors']} / {counts['reference_words']}, {kinds} ]"


def _sweep_table(points: list[SweepPoint]) -> Iterator[str]:
    rates = {(point.acoustic_scale, point.word_penalty): point.wer for point in points}
    scales, penalties = (list(dict.fromkeys(values)) for values in zip(*rates, strict=True))
    yield "scale \\ penalty" + "".join(f"{penalty:>8g}" for penalty in penalties)
    for scale in scales:
        yield f"{scale:<15g}" + "".join(f"{100 * rates[scale, penalty]:8.2f}" for penalty in penalties)
    middle = scales[len(scales) // 2], penalties[len(penalties) // 2]  # which settles ties
    scale, penalty = min(rates, key=lambda at: (rates[at], abs(at[0] / middle[0] - 1), abs(at[1] - middle[1])))
    yield f"best: {100 * rates[scale, penalty]:.2f} with --acoustic-scale {scale:g} --word-penalty {penalty:g}"
