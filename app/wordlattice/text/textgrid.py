"""A Praat TextGrid as a transcript: the text of its tiers of speech, in the order of time."""

import re
from itertools import pairwise

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import listed, split_lines
from wordlattice.text.scripts import join_words

_HEADER = re.compile(r'\s*File type = "ooTextFile')
_WORDS = re.compile(r"(.*[\W_])?(words?|ort(-mau)?)", re.IGNORECASE)
_NO_SPEECH = re.compile(r"(.*[\W_])?(phon\w*|segments?|syllables?|mau|kan|notes?|comments?|not_in_\w+)", re.IGNORECASE)
_PAUSES = ("sil", "sp", "spn", "<eps>", "<sil>", "<p:>")
_MOST_OVERLAP = 0.3  # of the time: speakers overlap less than a tier and its translation do


def textgrid_lines(text: str) -> list[str] | None:
    """What a TextGrid says, an interval on a line; None if the text is no TextGrid.

    Tiers of words are taken if there are any, and make one line. Otherwise each tier is a speaker's, but for phones.
    """
    if not _HEADER.match(text):
        return None
    from praatio.utilities.errors import PraatioException  # here, so that starting needn't wait for it
    from praatio.utilities.textgrid_io import parseTextgridStr

    try:
        tiers = parseTextgridStr("\n".join(split_lines(text)) + "\n")["tiers"]
        tiers = [tier for tier in tiers if tier["class"] == "IntervalTier" and tier["entries"]]
        words = [tier for tier in tiers if _WORDS.fullmatch(tier["name"])]
        tiers = words or [tier for tier in tiers if not _NO_SPEECH.fullmatch(tier["name"])]
        spans = sorted((float(a), float(b), label) for tier in tiers for a, b, label in tier["entries"])
    except (PraatioException, ValueError, IndexError, KeyError):
        raise InvalidInput("the transcript is a damaged TextGrid") from None
    spans = [span for span in spans if span[2].lower() not in _PAUSES]
    overlap = sum(max(min(one[1], other[1]) - other[0], 0) for one, other in pairwise(spans))
    if overlap > _MOST_OVERLAP * (sum(end - start for start, end, _ in spans) - overlap):
        names = listed([repr(tier["name"]) for tier in tiers], 5)
        raise InvalidInput(f"the TextGrid's tiers {names} cover the same time; name the one to align `words`")
    labels = [" ".join(label.split()) for _, _, label in spans]
    return [join_words(labels)] if words else labels
