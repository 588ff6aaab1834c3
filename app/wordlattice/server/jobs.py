"""`/v1/jobs`."""

from fastapi import APIRouter

router = APIRouter()
