"""The catalog of models, the probes and the metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from wordlattice.decoder.options import SearchOptions
from wordlattice.models.model import Ability
from wordlattice.scores.validate import ScoresKind
from wordlattice.server.responses import documented
from wordlattice.service.catalog import Catalog
from wordlattice.service.operations.openai import own_model_name

router = APIRouter()
_LOADING: dict[int | str, str] = {503: "The models are still loading."}


class ModelInfo(BaseModel):
    """A loaded model."""

    id: str
    object: Literal["model"] = "model"
    created: int = Field(description="When it was loaded, in seconds since 1970.")
    owned_by: str = "wordlattice"
    description: str
    default: bool = Field(description="Whether it is tried first for a request that names no model.")
    inputs: list[Literal["audio", "scores"]]
    abilities: list[Ability] = Field(description="What it can be asked for.")
    languages: list[str] = Field(description="ISO 639 codes; empty if the model states none.")
    units: list[str] = Field(description="The name of each score column.")
    scores_kind: ScoresKind
    frame_shift: float | None
    sample_rate: int | None = Field(description="The rate to which audio is resampled.")
    open_vocabulary: bool
    calibrated: bool
    rescore: list[str] = Field(description="The names of its extra language models.")
    search: SearchOptions


class UnavailableModel(BaseModel):
    """A model that the service started without."""

    name: str
    reason: str


class ModelList(BaseModel):
    """The loaded models."""

    object: Literal["list"] = "list"
    data: list[ModelInfo]
    unavailable: list[UnavailableModel]


class Status(BaseModel):
    """A probe's answer."""

    status: Literal["alive", "ready"]
    models: list[str] = []


@router.get("/v1/models", responses=documented(_LOADING))
async def list_models(request: Request) -> ModelList:
    """The loaded models, in the shape of OpenAI's list."""
    catalog: Catalog = request.app.state.service.catalog
    return ModelList(
        data=[_describe(catalog, name) for name in catalog.recognizers],
        unavailable=[UnavailableModel(name=name, reason=reason) for name, reason in catalog.unavailable.items()],
    )


@router.get("/v1/models/{name}", responses=documented({"4XX": "There is no such model (404).", **_LOADING}))
async def get_model(name: str, request: Request) -> ModelInfo:
    """Describe one loaded model."""
    catalog: Catalog = request.app.state.service.catalog
    if own_model_name(catalog, name) is None:  # one of OpenAI's names
        return _describe(catalog, str(catalog.choose(None, ["audio"]).model.name))
    return _describe(catalog, name)


@router.get("/healthz", response_model_exclude_unset=True)
async def health() -> Status:
    """Answers as soon as the process listens, while models load too."""
    return Status(status="alive")


@router.get("/readyz", responses=documented(_LOADING))
async def readiness(request: Request) -> Status:
    """Answers 200 once every model is loaded and every kernel compiled."""
    return Status(status="ready", models=list(request.app.state.service.catalog.recognizers))


def _describe(catalog: Catalog, name: str) -> ModelInfo:
    model = catalog.get(name).model
    return ModelInfo(
        id=name,
        created=catalog.loaded_at,
        description=model.description,
        default=name == catalog.default,
        inputs=[kind for kind in ("audio", "scores") if kind in model.abilities],
        abilities=sorted(model.abilities),
        languages=list(model.languages),
        units=list(model.units.names),
        scores_kind=model.scores_kind,
        frame_shift=model.frame_shift,
        sample_rate=model.observation.sample_rate if model.observation else None,
        open_vocabulary=model.search_space.open_vocabulary,
        rescore=list(model.rescoring.others) if model.rescoring else [],
        calibrated=model.calibration is not None,
        search=model.search,
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Latency by route and by stage, audio seconds, queue depth and errors."""
    return Response(request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")
