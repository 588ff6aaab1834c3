"""Folders of transcribed recordings, and calibrating a model on them."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from wordlattice.calibration.fit import fit_confidence, gather
from wordlattice.calibration.fit_scales import SCALES, fit_scales
from wordlattice.calibration.fit_timing import TimedWord, TimingSamples
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines
from wordlattice.corpus.folders import SUFFIXES
from wordlattice.decoder.options import SearchOptions, SearchOverrides
from wordlattice.lattice.confidence import Calibration
from wordlattice.models.config import CalibrationConfig
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.result import Result
from wordlattice.scores.read import parse_matrix
from wordlattice.scoring.references import Comparison, parse_transcripts
from wordlattice.scoring.wer import Evaluation

log = logging.getLogger(__name__)


class _Recording(NamedTuple):
    """A recording whose scores wait in a file, since they are searched several times."""

    transcript: str
    times: Sequence[TimedWord]
    scores: Path
    emissions: Emissions  # without its blocks

    def decode(self, recognizer: Recognizer, options: SearchOptions) -> Result:
        return recognizer.decode(replace(self.emissions, blocks=[np.load(self.scores)]), options=options)


def calibrate(recognizer: Recognizer, folders: Sequence[Path], free: Collection[str] = SCALES) -> CalibrationConfig:
    """Fit a model's acoustic scale and word penalty, its confidences and its word times to transcribed recordings.

    Each folder has `text` (an id and its transcript on each line), a file for each id, and perhaps `words.ctm`. Without
    any word times, the model's timing stays as it is. Only the search options that are `free` may change.
    """
    model = recognizer.model
    recognizer = Recognizer(replace(model, calibration=Calibration((0,) * 8, (0,) * 3)), recognizer.limits)
    comparison = Comparison(language=model.languages[0] if len(model.languages) == 1 else "en")
    with TemporaryDirectory() as scratch:
        recordings = [
            recording
            for number, folder in enumerate(folders)
            for recording in _scored(recognizer, folder, Path(scratch, str(number)))
        ]

        def evaluations(options: SearchOptions) -> Iterator[Evaluation]:
            return (Evaluation(each.decode(recognizer, options), each.transcript, comparison) for each in recordings)

        options = fit_scales(evaluations, model.search, free) if free else model.search
        evidence, timed = [], TimingSamples()
        for recording in recordings:
            result = recording.decode(recognizer, options)
            evidence.append(gather(result, comparison.tokens(recording.transcript), comparison))
            timed.add(result, recording.times, comparison)
    confidence, gain = fit_confidence(evidence)
    log.info("word confidence: normalised cross entropy %.2f on these recordings", gain)
    search = SearchOverrides(**{name: getattr(options, name) for name in free}) if free else None
    return CalibrationConfig(search=search, confidence=confidence, timing=timed.fit() or model.timing)


def _scored(recognizer: Recognizer, folder: Path, scratch: Path) -> Iterator[_Recording]:
    times = _read_ctm(folder / "words.ctm") if (folder / "words.ctm").exists() else {}
    with errors_name_file(folder / "text"):
        rows = parse_transcripts((folder / "text").read_bytes())
        files = {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES["audio"]}
        files |= {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES["scores"]}
        if missing := [name for name in rows if name not in files]:
            raise InvalidInput(f"the folder has no audio or score file named {quoted(missing[0])}")
    scratch.mkdir()
    for done, (name, transcript) in enumerate(rows.items()):
        if done % 50 == 0:
            log.info("%s: %d of %d", folder, done, len(rows))
        with errors_name_file(path := files[name]):
            if path.suffix.lower() in SUFFIXES["scores"]:
                matrix = parse_matrix(path.read_bytes(), recognizer.limits, None, recognizer.model.units.names)
                emissions = recognizer.observe_scores(matrix)
            else:
                emissions = recognizer.observe_audio(path, with_levels=name in times)
            np.save(scores := scratch / f"{done}.npy", np.concatenate(list(emissions.blocks)))
        yield _Recording(
            transcript, times.get(name, ()), scores, replace(emissions, blocks=(), source=emissions.duration)
        )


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
