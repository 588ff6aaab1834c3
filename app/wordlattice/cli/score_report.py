"""What `wordlattice score` does: pairs inputs with their references, adds up their errors, and prints them."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from wordlattice.cli.batch import emit, start, tasks, warn
from wordlattice.cli.flags import Fields
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import sniff
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.corpus.kaldi_data_dir import Kind
from wordlattice.scoring.references import References, parse_transcripts
from wordlattice.scoring.totals import ErrorCounts, ScoredRecording, Summary, SweepPoint, Totals
from wordlattice.scoring.wer import Aligned
from wordlattice.service.operations.base import Input
from wordlattice.service.operations.decode import recognition
from wordlattice.service.operations.evaluate import EVALUATE, aligned_errors, evaluate, evaluation_reply

_NO_REFERENCE = ("reference", " ")
_WIDTH, _ABSENT = 110, "***"
_TEXT_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".trn", ".jsonl")
_ROW = re.compile(rb"\n[-+.\d]+[ \t,;]+[-+.\d]+[ \t,;]")  # of a matrix or a lattice


def print_scores(
    reference: Path,
    inputs: list[str],
    fields: Fields,
    model: str | None,
    kind: Kind | None,
    jobs: int | None,
    form: str,
) -> None:
    """Score hypotheses or recordings against their references, and print the report."""
    options = EVALUATE.read_options([*fields, _NO_REFERENCE])
    with errors_name_file(path := reference / "text" if reference.is_dir() else reference):
        ref = parse_transcripts(path.read_bytes())
    references = References(ref)
    if not (kind or model) and (hyp := _hypotheses(inputs, references)):
        if extra := options.model_fields_set - {"reference", "exact", "ignore", "language"}:
            raise InvalidInput(f"--{min(extra).replace('_', '-')} doesn't apply to hypotheses that are only text")
        comparison, names = options.comparison(), _paired(list(hyp), references)
        pairs = (
            (key, Aligned.of(comparison.tokens(ref[key]), [comparison.tokens(hyp[name])], comparison), hyp[name])
            for name, key in names.items()
        )
        scores = (
            (key, ScoredRecording(one, reply=aligned_errors(one, text) if form == "json" else None))
            for key, one, text in pairs
        )
        return _report(scores, len(ref), form)

    service, batch = start(inputs or [str(path.parent)], kind, model, fields, jobs)
    names = _paired([source.name for source in batch.sources], references)
    batch.sources = [source for source in batch.sources if source.name in names]
    task = tasks(EVALUATE, [*fields, _NO_REFERENCE])

    def work(given: Input) -> ScoredRecording:
        result = recognition(service, task(given).options, given).run()
        evaluation, sweep = evaluate(result, options, ref[names[given.name]])
        reply = evaluation_reply(evaluation, sweep) if form == "json" else None
        warn(given.name, () if reply else evaluation.warnings)
        return ScoredRecording(evaluation.best, evaluation.oracle, sweep, reply)

    with batch:
        return _report(((names[name], scored) for name, scored in batch.run(work)), len(ref), form)


def _hypotheses(inputs: Sequence[str], references: References) -> dict[str, str] | None:
    """The transcripts in the one input, if it is a file of them. A text archive has few lines that begin with an id."""
    if len(inputs) != 1 or not (path := Path(inputs[0])).is_file() or path.suffix.lower() == ".scp":
        return None
    with errors_name_file(path):
        with path.open("rb") as file:
            head = file.read(1 << 16)
        try:
            sample = parse_transcripts(head[: head.rfind(b"\n") + 1 or None])
        except InvalidInput:
            if path.suffix.lower() in _TEXT_SUFFIXES and sniff(head) != "kaldi_text_matrix" and not _ROW.search(head):
                return parse_transcripts(path.read_bytes())  # for its message
            return None
        known = sum(references.key(name) is not None for name in sample)
        is_text = b"\0" not in head and (2 * known > len(sample) or (known and not _ROW.search(head)))
        return parse_transcripts(path.read_bytes()) if is_text else None


def _paired(names: list[str], references: References) -> dict[str, str]:
    """Each input's key among the references. Those that have none are reported."""
    keys = {name: key for name in names if (key := references.key(name)) is not None}
    if not keys:
        one = quoted(min(references.transcripts))
        raise InvalidInput(f"no input, such as {quoted(names[0])}, is among the references, such as {one}")
    if len(set(keys.values())) < len(keys):
        raise InvalidInput("inputs in several folders have the same name, so their reference is ambiguous")
    if others := [name for name in names if name not in keys]:
        print(f"warning: {len(others)} inputs have no reference, such as {quoted(others[0])}", file=sys.stderr)
    return keys


def _report(scores: Iterator[tuple[str, ScoredRecording]], references: int, form: str) -> None:
    totals, replies = Totals(), list[dict[str, Any]]()
    for name, scored in scores:
        totals.add(scored)
        if scored.reply:
            replies.append({"id": name, **scored.reply})
        elif form == "errors" and scored.best.errors.total:
            emit(aligned_text(name, scored).encode())
    summary = totals.summary(references)
    if summary["utterances"]:
        emit(
            orjson.dumps({**summary, "results": replies}) + b"\n" if form == "json" else summary_text(summary).encode()
        )


def aligned_text(name: str, scored: ScoredRecording) -> str:
    """The reference over the hypothesis, with a letter under each error."""
    best, oracle = scored.best, scored.oracle
    rows, width = [["", "", ""]], 0
    for step, (ref, hyp) in zip(best.steps.tolist(), best.pairs(), strict=True):
        cells = (ref or _ABSENT, hyp or _ABSENT, " SDI"[step])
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
        lines.append(f"  oracle, {oracle.errors.total} wrong: {' '.join(oracle.hyp)}")
    return "\n".join(filter(None, lines)) + "\n\n"


def summary_text(summary: Summary) -> str:
    """Write the totals in the lines of Kaldi's `compute-wer`, which scripts often read."""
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
