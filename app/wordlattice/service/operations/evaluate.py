"""Scoring: from any input and its reference to the reply of `POST /v1/evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from wordlattice.core.errors import Notice
from wordlattice.core.limits import MAX_WORD_LENGTH
from wordlattice.recognizer.records import Hypothesis, Word
from wordlattice.recognizer.result import Result
from wordlattice.scoring.references import Comparison
from wordlattice.scoring.totals import ErrorCounts, Sweep, SweepPoint, error_counts, sweep_points
from wordlattice.scoring.wer import MAX_CHARACTERS, Aligned, Evaluation, error_rate
from wordlattice.service.operations.base import INPUT_KINDS, LINES_FILE, TEXT_FILE, Operation, Plan, Rendered, Task
from wordlattice.service.operations.decode import recognition
from wordlattice.service.operations.options import RecognitionOptions
from wordlattice.service.service import Service
from wordlattice.text.numbers import language_of

MAX_SWEPT, MAX_IGNORED = 32, 10_000
Step = Literal["correct", "substitution", "deletion", "insertion"]
_STEPS: tuple[Step, ...] = ("correct", "substitution", "deletion", "insertion")


class ScoringOptions(RecognitionOptions):
    """The options of scoring, but for the reference."""

    exact: bool = Field(
        False, description="Compare words as written. By default case, punctuation and a number's form don't count."
    )
    ignore: Annotated[list[Annotated[str, Field(max_length=MAX_WORD_LENGTH)]], LINES_FILE] = Field(
        [], max_length=MAX_IGNORED, description="Words to leave out on both sides, such as `<unk>`."
    )
    sweep: bool = Field(False, description="Also score the best paths under other scales and penalties.")
    sweep_scales: list[Annotated[float, Field(ge=1e-6, le=1e3)]] = Field(
        [], max_length=MAX_SWEPT, description="Acoustic scales to sweep; by default half to twice the one in use."
    )
    sweep_penalties: list[Annotated[float, Field(ge=-1e3, le=1e3)]] = Field(
        [], max_length=MAX_SWEPT, description="Word penalties to sweep; by default within 2 of the one in use."
    )

    @field_validator("sweep_scales", "sweep_penalties", mode="before")
    @classmethod
    def _split_numbers(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        return [
            part
            for item in items[: MAX_SWEPT + 1]
            for part in (item.split(",", MAX_SWEPT) if isinstance(item, str) else [item])
        ]

    def comparison(self, languages: Sequence[str] = ()) -> Comparison:
        """How words are to be compared, for a model of these languages."""
        return Comparison(self.exact, self.ignore, language_of(self.language, languages))


class EvaluateOptions(ScoringOptions):
    """The options of scoring one input."""

    reference: Annotated[str, TEXT_FILE] = Field(max_length=MAX_CHARACTERS, description="What was said.")


@dataclass
class ComparedWord:
    """`reference` is null for an insertion; `word` and its times are null for a deletion."""

    type: Step
    reference: str | None
    word: str | None
    start: float | None
    end: float | None


class AlignedErrors(ErrorCounts):
    """A hypothesis's errors, word by word."""

    cer: float
    text: str
    alignment: list[ComparedWord]


class EvaluateReply(AlignedErrors):
    """The best path's errors, and those of the lattice's path that has the fewest."""

    model: str | None
    oracle_wer: float
    oracle_errors: int
    oracle_text: str
    oracle_path: Hypothesis
    warnings: list[Notice]
    sweep: list[SweepPoint]  # empty unless it was asked for


def evaluate(result: Result, options: ScoringOptions, reference: str) -> tuple[Evaluation, Sweep]:
    """Score a result against its reference, and sweep the scales if the options ask for that."""
    evaluation = Evaluation(result, reference, options.comparison(result.model.languages if result.model else ()))
    wanted = options.sweep or options.sweep_scales or options.sweep_penalties
    return evaluation, evaluation.sweep(options.sweep_scales, options.sweep_penalties) if wanted else {}


def aligned_errors(aligned: Aligned, text: str, timed: Sequence[Word] = ()) -> AlignedErrors:
    """List a hypothesis's errors, word by word. `timed` are its words, if their times are known."""
    origins, alignment = iter(aligned.origins), []
    for step, (ref, hyp) in zip(aligned.steps.tolist(), aligned.pairs(), strict=True):
        start, end = None, None
        if hyp and timed:
            first, last = next(origins)
            start, end = timed[first].start, timed[last].end
        alignment.append(ComparedWord(_STEPS[step], ref, hyp, start, end))
    cer = error_rate(*aligned.character_errors())
    return AlignedErrors(**error_counts(aligned.errors), cer=cer, text=text, alignment=alignment)


def evaluation_reply(evaluation: Evaluation, sweep: Sweep) -> EvaluateReply:
    """Make the reply for a scored result."""
    result, errors = evaluation.result, evaluation.oracle.errors
    oracle = result.best if evaluation.oracle is evaluation.best else result.hypothesis(evaluation.oracle_arcs)
    return EvaluateReply(
        model=result.model.name if result.model else None,
        **aligned_errors(evaluation.best, result.best.text, result.best.words),
        oracle_wer=errors.rate,
        oracle_errors=errors.total,
        oracle_text=oracle.text,
        oracle_path=oracle,
        warnings=evaluation.warnings,
        sweep=sweep_points(sweep, errors.words),
    )


def _evaluate(service: Service, task: Task[EvaluateOptions]) -> Plan[Rendered]:
    options, plan = task.options, recognition(service, task.options, task.input)
    options.comparison()  # refuses bad options before any work
    return plan.then(lambda result: Rendered.json(evaluation_reply(*evaluate(result, options, options.reference))))


EVALUATE = Operation(
    name="evaluate",
    description="Score one recording, score matrix or lattice against what was said.",
    options=EvaluateOptions,
    inputs=INPUT_KINDS,
    plan=_evaluate,
    reply=EvaluateReply,
)
