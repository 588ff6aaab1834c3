"""OpenAI's transcription route."""

from fastapi import APIRouter

router = APIRouter()
