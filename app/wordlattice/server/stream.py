"""Vosk's WebSocket protocol."""

from fastapi import APIRouter

router = APIRouter()
