"""`POST /v1/align` and `POST /v1/segment`."""

from fastapi import APIRouter

from wordlattice.server.operations import add_operation
from wordlattice.service.aligning import ALIGN
from wordlattice.service.segmenting import SEGMENT

router = APIRouter()
add_operation(router, "/v1/align", ALIGN)
add_operation(router, "/v1/segment", SEGMENT)
