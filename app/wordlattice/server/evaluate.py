"""`POST /v1/evaluate`."""

from fastapi import APIRouter

from wordlattice.server.operations import add_operation
from wordlattice.service.evaluating import EVALUATE

router = APIRouter()
add_operation(router, "/v1/evaluate", EVALUATE)
