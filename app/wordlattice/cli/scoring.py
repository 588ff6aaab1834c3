"""What `wordlattice score` does: pairs inputs with their references, adds up their errors, and prints them."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from wordlattice.cli.batch import as_id, emit, start, tasks, warn
from wordlattice.cli.flags import Fields
from wordlattice.cli.tables import aligned_text, summary_text
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import blame, shown
from wordlattice.recognizer.scoring.evaluation import Aligned
from wordlattice.recognizer.scoring.references import parse_transcripts
from wordlattice.recognizer.scripts import Kind
from wordlattice.service.evaluating import EVALUATE, aligned_errors, evaluate, evaluation_reply
from wordlattice.service.operation import Input
from wordlattice.service.totals import Scored, Totals

_NO_REFERENCE = ("reference", " ")


def print_scores(
    reference: Path,
    inputs: list[str],
    fields: Fields,
    model: str | None,
    kind: Kind | None,
    jobs: int | None,
    form: str,
) -> None:
    options = EVALUATE.read_options([*fields, _NO_REFERENCE])
    with blame(path := reference / "text" if reference.is_dir() else reference):
        said = parse_transcripts(path.read_bytes())
    if not (kind or model) and (heard := _hypotheses(inputs, said)):
        if extra := options.model_fields_set - {"reference", "exact", "ignore"}:
            raise InvalidInput(f"--{min(extra).replace('_', '-')} doesn't apply to hypotheses that are only text")
        words, names = options.comparison.words, _paired(list(heard), said)
        pairs = ((key, Aligned(words(said[key]), words(heard[name])), heard[name]) for name, key in names.items())
        scores = (
            (key, Scored(one, reply=aligned_errors(one, text) if form == "json" else None)) for key, one, text in pairs
        )
        return _report(scores, len(said), form)

    service, batch = start(inputs or [str(path.parent)], kind, model, fields, jobs)
    names = _paired([source.name for source in batch.sources], said)
    batch.sources = [source for source in batch.sources if source.name in names]
    task = tasks(EVALUATE, [*fields, _NO_REFERENCE])

    def work(given: Input) -> Scored:
        evaluation, sweep = evaluate(service, task(given).options, given, said[names[given.name]])
        reply = evaluation_reply(evaluation, sweep) if form == "json" else None
        warn(given.name, () if reply else evaluation.warnings)
        return Scored(evaluation.best, evaluation.oracle, sweep, reply)

    with batch:
        return _report(((names[name], scored) for name, scored in batch.run(work)), len(said), form)


def _hypotheses(inputs: Sequence[str], said: dict[str, str]) -> dict[str, str] | None:
    """The transcripts in the one input, if it is a file of them. A text archive has few lines that begin with an id."""
    if len(inputs) != 1 or not (path := Path(inputs[0])).is_file() or path.suffix.lower() == ".scp":
        return None
    with blame(path):
        with path.open("rb") as file:
            head = file.read(1 << 16)
        try:
            sample = parse_transcripts(head[: head.rfind(b"\n") + 1 or None])
        except InvalidInput:
            return None
        is_text = b"\0" not in head and 2 * sum(_key(name, said) is not None for name in sample) > len(sample)
        return parse_transcripts(path.read_bytes()) if is_text else None


def _key(name: str, said: dict[str, str]) -> str | None:
    """A reference may name a file with or without its folders."""
    forms = (name, as_id(name), name.rpartition("/")[2])
    return next((form for form in forms if form in said), None)


def _paired(names: list[str], said: dict[str, str]) -> dict[str, str]:
    """Each input's key among the references. Those that have none are reported."""
    keys = {name: key for name in names if (key := _key(name, said)) is not None}
    if not keys:
        raise InvalidInput(f"no input, such as {shown(names[0])}, is among the references, such as {shown(min(said))}")
    if len(set(keys.values())) < len(keys):
        raise InvalidInput("inputs in several folders have the same name, so their reference is ambiguous")
    if others := [name for name in names if name not in keys]:
        print(f"warning: {len(others)} inputs have no reference, such as {shown(others[0])}", file=sys.stderr)
    return keys


def _report(scores: Iterator[tuple[str, Scored]], references: int, form: str) -> None:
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
