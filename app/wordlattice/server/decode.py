"""`POST /v1/decode`."""

from fastapi import APIRouter

from wordlattice.server.operations import add_operation
from wordlattice.service.decoding import DECODE

router = APIRouter()
add_operation(router, "/v1/decode", DECODE)
