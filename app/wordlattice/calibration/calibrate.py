"""Folders of transcribed recordings, and calibrating a model on them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wordlattice.calibration.fit import TimedWord, fit_confidence, fit_timing, gather, word_edges
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines
from wordlattice.corpus.folders import SUFFIXES
from wordlattice.lattice.confidence import Calibration
from wordlattice.lattice.word_times import Timing
from wordlattice.models.config import CalibrationConfig
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.result import Result
from wordlattice.scores.read import parse_matrix
from wordlattice.scoring.references import Comparison, parse_transcripts

log = logging.getLogger(__name__)


def calibrate(recognizer: Recognizer, folders: Sequence[Path]) -> CalibrationConfig:
    """Fit a model's confidences and word times to transcribed recordings.

    Each folder has `text` (an id and its transcript on each line), a file for each id, and perhaps `words.ctm`. Without
    any word times, the model's timing stays as it is.
    """
    model = recognizer.model
    recognizer = Recognizer(replace(model, calibration=Calibration((0,) * 8, (0,) * 3)), recognizer.limits)
    evidence, edges, pause = [], [], (model.timing or Timing(0, 0, 0, 0)).pause
    for folder in folders:
        times = _read_ctm(folder / "words.ctm") if (folder / "words.ctm").exists() else {}
        for name, truth, result in _decoded(recognizer, folder):
            evidence.append(gather(result, truth))
            edges += word_edges(result, times.get(name, ()), pause)
    confidence, gain = fit_confidence(evidence)
    log.info("word confidence: normalised cross entropy %.2f on these recordings", gain)
    if not edges:
        return CalibrationConfig(confidence=confidence, timing=model.timing)
    timing, error = fit_timing(edges, pause)
    log.info("word times: mean error %.0f ms on these recordings", 1000 * error)
    return CalibrationConfig(confidence=confidence, timing=timing)


def _decoded(recognizer: Recognizer, folder: Path) -> Iterator[tuple[str, list[str], Result]]:
    with errors_name_file(folder / "text"):
        rows = parse_transcripts((folder / "text").read_bytes())
        files = {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES["audio"]}
        files |= {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES["scores"]}
        if missing := [name for name in rows if name not in files]:
            raise InvalidInput(f"the folder has no audio or score file named {quoted(missing[0])}")
    for done, (name, transcript) in enumerate(rows.items()):
        if done % 50 == 0:
            log.info("%s: %d of %d", folder, done, len(rows))
        with errors_name_file(path := files[name]):
            if path.suffix.lower() in SUFFIXES["scores"]:
                result = recognizer.decode_scores(
                    parse_matrix(path.read_bytes(), recognizer.limits, None, recognizer.model.units.names)
                )
            else:
                result = recognizer.decode_audio(path)
        yield name, Comparison().words(transcript), result


def _read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    times: dict[str, list[TimedWord]] = defaultdict(list)
    with errors_name_file(path):
        for number, line in enumerate(split_lines(decode_text(path.read_bytes())), 1):
            if line.strip() and not line.startswith(";;"):
                try:
                    name, _, start, length, word, *_ = line.split()
                    span = float(start), float(start) + float(length)
                    times[name] += [(plain, *span) for plain in Comparison().words(word)]
                except ValueError:
                    raise InvalidInput(f"line {number}: expected `id channel start duration word`") from None
    return times
