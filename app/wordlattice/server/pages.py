"""The web page, and the API reference."""

from fastapi import APIRouter

router = APIRouter()
