"""`wordlattice lm`."""

import json
import math
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wordlattice.cli.flags import Overwrite
from wordlattice.core.errors import InvalidInput
from wordlattice.core.files import check_output
from wordlattice.core.text import decode_text, errors_name_file, quoted, read_model_file, split_lines

if TYPE_CHECKING:
    from wordlattice.lm.corpus import Corpus
    from wordlattice.lm.ngrams import NGrams
    from wordlattice.lm.scoring import LanguageModel

app = typer.Typer(help="Train, test and mix n-gram language models.", no_args_is_help=True)

Model = Annotated[Path, typer.Argument(help="An ARPA or Sphinx .lm.bin file, compressed or not.")]
Texts = Annotated[list[Path], typer.Argument(help="A sentence on each line; compressed or not; - is standard input.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="ARPA; compressed if .gz, .bz2 or .xz. [default: standard output]"
    ),
]
Lower = Annotated[bool, typer.Option("--lower", help="Put the text in lower case.")]


@app.command()
def train(
    texts: Texts,
    output: Output = None,
    order: Annotated[int, typer.Option(help="The longest n-grams.")] = 3,
    smoothing: Annotated[Literal["kneser-ney", "witten-bell"], typer.Option()] = "kneser-ney",
    interpolate: Annotated[
        bool, typer.Option("--interpolate/--backoff", help="Whether shorter histories add to seen n-grams too.")
    ] = True,
    min_counts: Annotated[
        str, typer.Option(metavar="N,N,...", help="Drop rarer n-grams, by length. 1,1,2 drops trigrams seen once.")
    ] = "1",
    prune: Annotated[
        float, typer.Option(help="Drop n-grams that change the perplexity by less than this share, such as 1e-7.")
    ] = 0.0,
    vocabulary: Annotated[Path | None, typer.Option(metavar="FILE", help="The words: the first of each line.")] = None,
    max_words: Annotated[int | None, typer.Option(help="Keep the commonest words; others become <unk>.")] = None,
    unk: Annotated[bool, typer.Option("--unk", help="Include <unk> even if no word becomes it.")] = False,
    lower: Lower = False,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on text."""
    from wordlattice.lm.training import Training, train

    known = None
    if vocabulary:
        with errors_name_file(vocabulary):
            lines = split_lines(decode_text(read_model_file(vocabulary)))
        known = [line.split()[0] for line in lines if line.strip()]
    if not all(count.is_integer() for count in _numbers(min_counts)):
        raise InvalidInput(f"--min-counts takes whole numbers, and not {quoted(min_counts)}")
    least = tuple(map(int, _numbers(min_counts)))
    training = Training(
        order=order,
        smoothing=smoothing,
        interpolate=interpolate,
        min_counts=least,
        vocabulary=known,
        max_words=max_words,
        unknown=unk,
        lower_case=lower,
        prune=prune,
    )
    if output and output.resolve() in (path.resolve() for path in [*texts, vocabulary] if path and str(path) != "-"):
        raise InvalidInput(f"{output}: it is one of the inputs, which the model would replace")
    check_output(output, overwrite)
    _write(train(_read_texts(texts), training), output)


@app.command()
def perplexity(
    model: Model,
    texts: Texts,
    unk: Annotated[bool, typer.Option("--unk", help="Score unknown words as <unk>, and don't skip them.")] = False,
    lower: Lower = False,
    per_word: Annotated[bool, typer.Option("--per-word", help="First list each word's log10 probability.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the totals as JSON.")] = False,
) -> None:
    """Measure how well a model predicts a text, with SRILM's figures."""
    from wordlattice.lm.scoring import perplexity, score_text

    corpus = _read_corpus(texts, lower)
    loaded = _load(model, corpus)
    if unk and not loaded.unknown:
        raise InvalidInput("--unk needs a model that has <unk>")
    scored = score_text(loaded, corpus)
    if per_word:
        for word, cost, lacking in zip(corpus.with_ends(), *(part.tolist() for part in scored), strict=True):
            print(f"{word}\t{'OOV' if lacking and not unk else f'{-cost / math.log(10):.6f}'}")
    found = perplexity(scored, len(corpus.lengths), unk)
    if as_json:
        print(json.dumps(asdict(found)))
        return
    ppl, ppl1 = ("undefined" if value is None else f"{value:.7g}" for value in (found.ppl, found.ppl1))
    print(f"{found.sentences} sentences, {found.words} words, {found.oovs} OOVs")
    print(f"{found.zeroprobs} zeroprobs, logprob= {found.logprob:.7g} ppl= {ppl} ppl1= {ppl1}")


@app.command()
def prob(
    model: Model, words: Annotated[list[str], typer.Argument(help="A history, and then a word. It may begin with <s>.")]
) -> None:
    """Print the probability of the last word after the others."""
    from wordlattice.lm.corpus import Corpus

    *history, word = " ".join(words).split() or [""]
    prob = _load(model, Corpus.of([*history, word])).probability(word, history)
    given = f" | {' '.join(history)}" if history else ""
    print(f"P({word}{given}) = {prob:.4g}  log10 = {math.log10(prob) if prob else -math.inf:.6f}")


@app.command()
def sample(
    model: Model,
    count: Annotated[int, typer.Option("--count", "-n", min=0, max=10**9, help="How many sentences.")] = 10,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the output repeatable.")] = None,
    max_words: Annotated[int, typer.Option(min=1, max=10**6, help="Cut a sentence off at this length.")] = 1000,
) -> None:
    """Print random sentences, as likely as the model finds them."""
    from numpy.random import default_rng

    from wordlattice.lm.sampling import sample

    for sentence in islice(sample(_load(model), default_rng(seed), max_words), count):
        print(" ".join(sentence))


@app.command()
def mix(
    models: Annotated[list[Path], typer.Argument(help="ARPA or Sphinx .lm.bin files, compressed or not.")],
    output: Output = None,
    weights: Annotated[str | None, typer.Option(metavar="W,W,...", help="One a model. [default: equal]")] = None,
    tune: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Find the weights that best suit this text.")
    ] = None,
    lower: Lower = False,
    overwrite: Overwrite = False,
) -> None:
    """Interpolate models into one."""
    from wordlattice.lm.files import read_ngrams
    from wordlattice.lm.mixing import best_weights, mix

    if weights and tune:
        raise InvalidInput("give either --weights or --tune")
    if lower and not tune:
        raise InvalidInput("--lower is for the text of --tune")
    check_output(output, overwrite)
    shares, parts = _numbers(weights) if weights else None, list(map(read_ngrams, models))
    if tune:
        shares = best_weights(parts, _read_corpus([tune], lower)).tolist()
        typer.echo(f"weights: {','.join(f'{share:.4f}' for share in shares)}", err=True)
    _write(mix(parts, shares), output)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InvalidInput(f"expected numbers with commas between them, got {quoted(text)}") from None


def _read_texts(paths: list[Path]) -> bytes:
    parts = []
    for path in paths:
        with errors_name_file(path):
            data = sys.stdin.buffer.read() if str(path) == "-" else read_model_file(path)
            parts.append(data if data.isascii() else decode_text(data).encode())
    return b"\n".join(parts)


def _read_corpus(paths: list[Path], lower: bool) -> "Corpus":
    from wordlattice.lm.corpus import read_corpus

    return read_corpus(_read_texts(paths), lower)


def _load(path: Path, only_for: "Corpus | None" = None) -> "LanguageModel":
    from wordlattice.lm.files import read_ngrams
    from wordlattice.lm.scoring import LanguageModel

    return LanguageModel.of(read_ngrams(path, only_for))


def _write(model: "NGrams", output: Path | None) -> None:
    from wordlattice.lm.writing import stream_arpa, write_arpa

    if output is None or str(output) == "-":
        stream_arpa(model, sys.stdout.buffer)
        return
    with errors_name_file(output):
        write_arpa(model, output)
    counts = ", ".join(f"{len(order.cost)} {length}-grams" for length, order in enumerate(model.orders, 1))
    typer.echo(f"wrote {output}: {counts}", err=True)
