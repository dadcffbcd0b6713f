"""The graph neural systems. Each is an encoder, a scoring model and a recipe, under its published name."""

from collections.abc import Mapping
from typing import Any, ClassVar

from relatum.features import features
from relatum.models.base import ScoringModel
from relatum.models.bilinear import DistMult
from relatum.models.convolution import ConvKB, InteractE
from relatum.models.decoders import ChannelAttention, ConvAutoencoder, ConvD, ConvTransE, InterleavedConvE, MotionModel
from relatum.models.known import Sizes
from relatum.models.mixed import MuRMP

BASIC, CONVOLUTIONAL, PASSING, ATTENTION, AUTOENCODER = (
    "basic gnn",
    "graph convolution",
    "message passing",
    "graph attention",
    "graph autoencoder",
)


class System(ScoringModel):
    """The recipe that they share, on top of their scoring model's."""

    @classmethod
    def defaults(cls, sizes: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        """An entity is encoded once in a step however many queries need it, so a larger batch costs little more."""
        recipe = {"dim": 128, "negatives": 1024, "neighbours": 2 * sizes.is_sparse}
        large = {"dim": 256, "batch_size": 2048} if sizes.facts > 50_000 else {}
        return recipe | super().defaults(sizes, given) | large


class GCN(System, DistMult):
    """A graph convolution that ignores the kinds of relation, and DistMult."""

    name, citation, family, encoder = "gcn", "Kipf and Welling 2017", BASIC, "gcn"


class GAT(System, DistMult):
    """Attention over neighbours that ignores the kinds of relation, and DistMult."""

    name, citation, family, encoder = "gat", "Velickovic et al. 2018", BASIC, "gat"


class GNN(System, DistMult):
    """States iterated towards the fixed point of a contraction, and DistMult."""

    name, citation, family, encoder = "gnn", "Scarselli et al. 2009", BASIC, "gnn"


class RGCN(System, DistMult):
    """A matrix for each relation, in blocks or from bases, and DistMult."""

    name, citation, family, encoder = "r-gcn", "Schlichtkrull et al. 2018", CONVOLUTIONAL, "r-gcn"
    prefers: ClassVar = {**DistMult.prefers, "dropout": (0.0, 0.2)}


class VRGCN(System, DistMult):
    """Neighbours translated by their relations, one matrix for entities and relations, and DistMult."""

    name, citation, family, encoder = "vr-gcn", "Ye et al. 2019", CONVOLUTIONAL, "vr-gcn"


class TransGCN(System, MotionModel):
    """Neighbours rotated or translated by their relations, and RotatE or TransE to match."""

    name, citation, family, encoder = "transgcn", "Cai et al. 2019", CONVOLUTIONAL, "transgcn"
    variants, features = ("rotate", "transe"), features("AIC")


class CompGCN(System, InterleavedConvE):
    """Neighbours composed with their relations, and ConvE."""

    name, citation, family, encoder = "compgcn", "Vashishth et al. 2020", CONVOLUTIONAL, "compgcn"


class KEGCN(System, MotionModel):
    """Entities and relations step along the gradient of a distance, and that distance as the score."""

    name, citation, family, encoder = "ke-gcn", "Yu et al. 2021", CONVOLUTIONAL, "ke-gcn"
    variants, features = ("rotate", "transe", "quate"), features("AIC")


class WGCN(System, DistMult):
    """A learned strength for each relation, and DistMult."""

    name, citation, family, encoder = "wgcn", "Shang et al. 2019", CONVOLUTIONAL, "wgcn"


class SACN(System, ConvTransE):
    """WGCN's encoder, and Conv-TransE."""

    name, citation, family, encoder = "sacn", "Shang et al. 2019", CONVOLUTIONAL, "wgcn"


class MGNN(System, DistMult):
    """Injective sums on ever finer graphs, and DistMult."""

    name, citation, family, encoder = "m-gnn", "Wang et al. 2019", PASSING, "m-gnn"


class M2GNN(System, MuRMP):
    """Attention in the tangent space, and distances in a flat, a hyperbolic and a spherical space."""

    name, citation, family, encoder = "m2gnn", "Wang et al. 2021", PASSING, "m2gnn"


class KBGAT(System, ConvKB):
    """Attention over triples and paths of two steps, and ConvKB. They train together, not one after the other."""

    name, citation, family, encoder = "kbgat", "Nathani et al. 2019", ATTENTION, "kbgat"


class RGAT(System, ChannelAttention):
    """Attention in several channels, and a query that attends over the head's channels."""

    name, citation, family, encoder = "rgat", "Chen et al. 2021", ATTENTION, "rgat"
    features = features("M")


class RAGAT(System, InteractE):
    """Messages with weights of each relation's own, attention over them, and InteractE."""

    name, citation, family, encoder = "ragat", "Liu et al. 2021", ATTENTION, "ragat"


class RGHAT(System, InterleavedConvE):
    """Attention among an entity's relations and within each, and ConvE."""

    name, citation, family, encoder = "rghat", "Zhang et al. 2020", ATTENTION, "rghat"


class HRAN(System, ConvD):
    """A gate for each relation's mean, and Conv-TransE with filters for each relation."""

    name, citation, family, encoder = "hran", "Li et al. 2022", ATTENTION, "hran"


class TRAR(System, DistMult):
    """Attention among an entity's relations that follows the query, and DistMult. An interpretation."""

    name, citation, family, encoder = "trar", "Zhao et al. 2021", ATTENTION, "trar"


class LSAGAT(System, InterleavedConvE):
    """Attention within cycles, triangles and stars and among them, and ConvE. An interpretation."""

    name, citation, family, encoder = "lsa-gat", "Ji et al. 2020", ATTENTION, "lsa-gat"


class MRGAT(System, InterleavedConvE):
    """Self-attention over composed neighbours, and ConvE. An interpretation."""

    name, citation, family, encoder = "mrgat", "Dai et al. 2022", ATTENTION, "mrgat"


class HuCAE(System, ConvAutoencoder):
    """Incoming and outgoing facts pooled apart, and a convolutional autoencoder. An interpretation."""

    name, citation, family, encoder = "hu-cae", "Hu et al. 2021", AUTOENCODER, "hu-cae"


ALL = (
    *(GCN, GAT, GNN),
    *(RGCN, VRGCN, TransGCN, CompGCN, KEGCN, WGCN, SACN),
    *(MGNN, M2GNN),
    *(KBGAT, RGAT, RAGAT, RGHAT, HRAN, TRAR, LSAGAT, MRGAT),
    HuCAE,
)
