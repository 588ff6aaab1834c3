"""A prebuilt graph: read, checked against its tables, and mapped from the cache."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from wordlattice.core.arrays import Ints
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.core.text import errors_name_file, quoted, read_model_file
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.fst.decoding_graph import EPSILON, Graph
from wordlattice.fst.fst import Fst, to_graph
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.fst.io_text import parse_text_fst
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa
from wordlattice.models.cache import load_json, map_arrays, prepared, save_arrays, save_json
from wordlattice.units.symbols import Symbols, read_symbols
from wordlattice.units.units import Units

_CACHED_FROM_BYTES = 1 << 20


def static_graph_space(
    graph_file: Path, words_file: Path | None, units: Units, units_file: Path, by_name: bool, cache: Path
) -> SearchSpace:
    """Load a prebuilt graph whose input labels are score columns."""

    def read() -> tuple[Graph, Symbols, BackoffFsa]:
        fst, words = read_fst(graph_file, words_file, units, by_name)
        column = _columns(fst, units, by_name, units_file.name)
        if units.blank is not None:
            _check_blank(fst, column, units, units_file.name)
        elif units.marks_words:
            _check_no_blank(fst, column, units)
        return to_graph(fst, column, fst.arcs["output"]), words, NEUTRAL

    return cached_space(graph_file, [words_file], (units, by_name), read, cache)


def read_fst(graph_file: Path, words_file: Path | None, units: Units, by_name: bool = False) -> tuple[Fst, Symbols]:
    """A graph in either format, and the words that it writes."""
    table, data = read_symbols(words_file), read_model_file(graph_file)
    if data.startswith(FST_MAGIC):
        fst = parse_binary_fst(data)
    else:
        fst = parse_text_fst(data, set(units.names), table, named_inputs=by_name)
    with errors_name_file(words_file or graph_file):
        return fst, written_words(fst, table, units, graph_file.name)


def cached_space(
    graph_file: Path,
    others: list[Path | None],
    settings: object,
    read: Callable[[], tuple[Graph, Symbols, BackoffFsa]],
    cache: Path,
) -> SearchSpace:
    """What `read` makes of these files and settings. A large graph is read once, and mapped from then on."""

    def build(folder: Path) -> None:
        graph, words, lm = read()
        save_arrays(folder, graph)
        if lm is not NEUTRAL:
            save_arrays(folder, lm)
        save_json(folder, "words", list(words.items()))

    files = [graph_file, *filter(None, others)]
    with errors_name_file(graph_file):
        if sum(path.stat().st_size for path in files) < _CACHED_FROM_BYTES:
            graph, words, lm = read()
        else:
            folder = prepared(cache, "graph", files, settings, build)
            graph, words = map_arrays(folder, Graph), dict(load_json(folder, "words"))
            lm = map_arrays(folder, BackoffFsa) if any(folder.glob("BackoffFsa.*")) else NEUTRAL
    return SearchSpace(graph, Vocabulary(words), lm)


def used_labels(labels: Ints) -> np.ndarray:
    """The labels that are used, without epsilon."""
    used = np.flatnonzero(np.bincount(labels)) if labels.max(initial=0) < 1 << 24 else np.unique(labels)
    return used[used > 0]


def written_words(fst: Fst, table: Symbols | None, units: Units, graph_name: str) -> Symbols:
    """The words that the graph can write."""
    table = table or fst.output_symbols
    if table is None:
        raise InvalidInput("it carries no output symbols; name its word table with `words` in model.toml")
    if units.blank is not None and table.get(0) == units.names[units.blank] != "<eps>":
        raise InvalidInput(
            "it lists the units, and not words. A graph that only removes blanks, such as icefall's H.fst, "
            "isn't needed: leave `graph` and `words` out of model.toml"
        )
    labels = used_labels(fst.arcs["output"]).tolist()
    for label in labels:
        if label not in table:
            raise InvalidInput(
                f"it has no word for output label {label} of {graph_name}; is it the graph's word table?"
            )
        if (own := (fst.output_symbols or {}).get(label, table[label])) != table[label]:
            raise InvalidInput(
                f"it calls label {label} {quoted(table[label])}, but {graph_name} calls it {quoted(own)}"
            )
    if units.topology == "ctc" and not units.word_labels and set(units.names) <= set(table.values()):
        named = {table[label] for label in labels}
        if named and named <= set(units.names):
            raise InvalidInput(f"it lists the units, and not the words that {graph_name} writes")
    return {label: table[label] for label in labels}


def _columns(fst: Fst, units: Units, by_name: bool, units_name: str) -> Ints:
    labels, symbols = used_labels(fst.arcs["input"]), fst.input_symbols
    if not len(labels):
        raise InvalidInput("no arc has an input label, so it can read no scores")
    if by_name or (symbols and fst.inputs_were_names):
        if symbols is None:
            raise InvalidInput('it carries no input symbols, which labels = "names" needs')
        known = {name: column for column, name in enumerate(units.names)}
        for label in labels.tolist():
            if symbols.get(label) not in known:
                raise InvalidInput(f"its input symbol {quoted(symbols.get(label, label))} is not in {units_name}")
        columns = np.array([EPSILON, *(known[symbols[label]] for label in labels.tolist())], np.int32)
        return columns[np.searchsorted(labels, fst.arcs["input"], "right")]
    if labels[-1] > len(units.names):
        raise InvalidInput(
            f"its input label {labels[-1]} would read column {labels[-1] - 1}, but {units_name} has "
            f"{len(units.names)} units; label k reads column k-1, and disambiguation symbols must be removed"
        )
    for label in labels.tolist() if symbols else ():
        name = (symbols or {}).get(label)
        if name != units.names[label - 1] and name in units.names:
            raise InvalidInput(
                f"it calls input label {label} {quoted(name)}, but column {label - 1} of {units_name} is "
                f'{quoted(units.names[label - 1])}; labels = "names" matches them by name'
            )
    return fst.arcs["input"] - 1


def _self_loops(fst: Fst, column: Ints, units: Units) -> np.ndarray:
    """[column] The number of states that repeat it."""
    return np.bincount(column[(fst.arcs["target"] == fst.source) & (column >= 0)], minlength=len(units.names))


def _check_no_blank(fst: Fst, column: Ints, units: Units) -> None:
    """In an HMM graph no unit repeats in anything like as many states as all others together, but a CTC blank does."""
    loops = _self_loops(fst, column, units)
    likely = int(loops.argmax())
    if np.count_nonzero(loops) > 4 and loops[likely] > 0.35 * loops.sum() and likely not in units.separators:
        raise InvalidInput(
            f"it looks like a CTC graph whose blank is column {likely}, {quoted(units.names[likely])}; "
            "set `blank` in model.toml"
        )


def _check_blank(fst: Fst, column: Ints, units: Units, units_name: str) -> None:
    """In any CTC topology the blank repeats in about as many states as any other unit. Shifted labels break that."""
    loops = _self_loops(fst, column, units)
    if loops[units.blank] == 0 or 3 * loops[units.blank] < loops.max():
        raise InvalidInput(
            f"its self-loops don't read the blank, column {units.blank} of {units_name}; "
            "are its input labels off by one? Label k reads column k-1"
        )
