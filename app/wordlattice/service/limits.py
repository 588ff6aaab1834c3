"""The limits on options that the operator may lower. They are checked before the input is read."""

from pydantic import BaseModel

from wordlattice.core.errors import TooLarge
from wordlattice.service.settings import Settings


def check_limits(settings: Settings, options: BaseModel) -> None:
    given = vars(options)
    grammar = len((given.get("grammar") or "").encode()) + sum(len(text.encode()) for text in given.get("phrases", ()))
    for size, limit, what in (
        (len(given.get("hints", ())), settings.max_hints, "hints"),
        (given.get("nbest") or 0, settings.max_nbest, "hypotheses for `nbest`"),
        (grammar, settings.max_grammar_bytes, "bytes of `grammar` or `phrases`"),
    ):
        if size > limit:
            raise TooLarge(f"the limit is {limit} {what}, but the request has {size}")
