"""`POST /v1/align` and `POST /v1/segment`."""

from fastapi import APIRouter

router = APIRouter()
