"""Graph autoencoders: the gravity decoder, and the systems whose encoders have a latent or a binary code."""

from typing import ClassVar

import torch
from torch import Tensor

from relatum.features import features
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import Rows, ScoringModel
from relatum.models.bilinear import ComplEx
from relatum.models.known import Known
from relatum.models.systems import AUTOENCODER, RGCN

SOFTENING = 0.01
"""Added to a squared distance, so that the pull of a near neighbour stays finite."""


@Metric
def _gravity(query: Parts, key: Parts) -> Tensor:
    """A tail query counts the candidate's mass, and a head query brings its own."""
    (x, falloff, for_tail, own_mass), (y, mass) = query, key
    return for_tail * mass + own_mass - falloff * (metrics.squared_gap(x, y).relu() + SOFTENING).log()


class GravityGAE(ScoringModel):
    """m_t - falloff * log(||x_h - x_t||^2 + 0.01), from a directed GCN. The last coordinate is the mass m.

    It has no relation vectors: it is for a directed graph with one kind of edge.
    """

    name, citation, family, encoder = "gravity-gae", "Salha et al. 2019", AUTOENCODER, "gravity-gae"
    metric, features, least_dim = _gravity, features("M"), 2
    options: ClassVar = {"falloff": 1.0}
    falloff: float
    spread = 0.1
    prefers: ClassVar = {
        "dim": 64,
        "loss": "logistic",
        "negatives": 256,
        "penalty": "none",
        "optimizer": "adam",
        "lr": 0.01,
    }

    def setup(self, known: Known) -> None:
        self.forward_rows = known.sizes.relations

    def relation_rows(self, count: int) -> Rows:
        return torch.empty(count, 0)

    def relation(self, ids: Tensor, nothing: Tensor) -> Parts:
        """A reciprocal row asks for the head."""
        return ((ids < self.forward_rows).float()[:, None],)

    def query(self, head: Tensor, for_tail: Tensor) -> Parts:
        (position, mass), share = self.key(head), for_tail[:, 0]
        return position, torch.full_like(mass, self.falloff), share, (1 - share) * mass

    def head_query(self, tail: Tensor, for_tail: Tensor) -> Parts:
        return self.query(tail, 1 - for_tail)

    def key(self, entity: Tensor) -> Parts:
        return entity[:, :-1], entity[:, -1]

    def penalised(self, head: Tensor, tail: Tensor, for_tail: Tensor) -> Parts:
        return head, tail

    def entity_vectors(self, rows: Tensor) -> dict[str, Tensor]:
        return {"x": rows[:, :-1], "mass": rows[:, -1:]}

    def relation_vectors(self, ids: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"x": rows}


class GravityVAE(GravityGAE):
    """Gravity GAE in which position and mass are drawn from a Gaussian in training."""

    name, encoder = "gravity-vae", "gravity-vae"


class GCNVAE(RGCN):
    """R-GCN gives a Gaussian for each entity, an inverse autoregressive flow reshapes it, and DistMult scores."""

    name, citation, family, encoder = "gcn-vae", "Yang 2019", AUTOENCODER, "gcn-vae"


class RGAE(ComplEx):
    """A trained model's vectors squeezed into binary codes, a linear map back, and ComplEx. An interpretation."""

    name, citation, family, encoder = "r-gae", "Zhang et al. 2020", AUTOENCODER, "r-gae"
    prefers: ClassVar = {"lr": 0.05, "penalty_weight": 0.02}


ALL = GravityGAE, GravityVAE, GCNVAE, RGAE
