"""An operation's result as a response."""

from fastapi import Response

from wordlattice.service.operation import Rendered


def respond(result: Rendered) -> Response:
    headers = (
        {"Wordlattice-Warnings": ", ".join(notice.code for notice in result.warnings)} if result.warnings else None
    )
    return Response(result.body, 200, headers, result.media_type)
