"""The numbers that are fitted to one transducer."""

from pydantic import Field

from wordlattice.core.validation import SettingsTable


class TransducerTuning(SettingsTable):
    """The [tuning.transducer] table of `model.toml`. The defaults are Parakeet TDT's.

    A path that misses a word tends to stay silent from there on, at almost no cost. It has little of the probability,
    but that is all on one sentence, so it would often be the best path. The first two numbers work against that.
    """

    piece_bonus: float = 0.2  # taken off the graph cost for each piece
    sharpness: float = Field(1.6, ge=0.1, le=10)  # multiplies the joint's logits
    context: int = Field(2, ge=1, le=32)  # paths merge when they agree on so many last pieces
    least_posterior: float = Field(0.5, ge=0, le=1)  # a few words on their own need one as likely, or are noise
    retry_seconds: float = Field(1.0, gt=0)  # so much loud sound with no word is decoded again
