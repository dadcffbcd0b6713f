"""Scoring models, and the one table of their names."""

from relatum.errors import RelatumError, did_you_mean
from relatum.models.base import ScoringModel
from relatum.models.bilinear import ComplEx, DistMult
from relatum.models.rotation import RotatE
from relatum.models.translation import TransE

MODELS: dict[str, type[ScoringModel]] = {model.name: model for model in (ComplEx, DistMult, RotatE, TransE)}
DEFAULT = ComplEx.name


def model_named(name: str) -> type[ScoringModel]:
    if name not in MODELS:
        hint = did_you_mean(name, MODELS) or f" The models are: {', '.join(MODELS)}."
        raise RelatumError(f"There is no model {name!r}.{hint}")
    return MODELS[name]
