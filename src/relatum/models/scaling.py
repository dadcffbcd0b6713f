"""L1 distances in which a relation scales both entities, which have length 1."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from relatum.algebra import complex_numbers
from relatum.algebra.constraints import unit
from relatum.features import features
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import Fused
from relatum.models import metrics
from relatum.models.base import DistanceModel, Rows
from relatum.models.known import Known, Sizes


@Metric
def _scaled_gap(query: Parts, key: Parts) -> Tensor:
    (moved, scale), (tail,) = query, key
    return -(moved - scale * tail).abs().sum(-1)


class UnitModel(DistanceModel):
    spread = 0.1
    prefers: ClassVar = DistanceModel.prefers | {"margin": 5.0, "negatives": 128, "lr": 0.2}

    def entity(self, rows: Tensor) -> Tensor:
        return unit(rows)


class ScalingModel(UnitModel):
    """In a dense graph, half of the coordinates start far from zero, where a scale acts as a shift and learns as fast.

    Around zero a scale can change its sign, which a symmetric relation needs.
    """

    metric = _scaled_gap

    def setup(self, known: Known) -> None:
        self._shifting = 0 if known.sizes.is_sparse else self.dim // 2

    def entity_rows(self, count: int) -> Tensor:
        return self.noise(count, self.dim) + (torch.arange(self.dim) < self._shifting)

    def relation_rows(self, count: int) -> dict[str, Tensor]:
        start = 3 * (torch.arange(self.dim) < self._shifting)
        return {name: self.noise(count, self.dim) + start for name in ("on_head", "on_tail")}


class PairRE(ScalingModel):
    """-||h * r_head - t * r_tail||_1, with entities of length 1."""

    name, citation, family, features = "pairre", "Chao et al. 2021", "scaling", features("MSAIC")

    def query(self, head: Tensor, on_head: Tensor, on_tail: Tensor) -> Parts:
        return head * on_head, on_tail

    def head_query(self, tail: Tensor, on_head: Tensor, on_tail: Tensor) -> Parts:
        return self.query(tail, on_tail, on_head)


class TripleRE(ScalingModel):
    """-||h * r_head - t * r_tail + r||_1, with entities of length 1. `v2` adds 1 to both scales."""

    name, citation, family, features = "triplere", "Yu et al. 2022", "scaling", features("MSAICO")
    variants = ("v1", "v2")
    variant: str

    def relation_rows(self, count: int) -> dict[str, Tensor]:
        return super().relation_rows(count) | {"shift": torch.zeros(count, self.dim)}

    def relation(self, ids: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        return (on_head, on_tail, shift) if self.variant == "v1" else (on_head + 1, on_tail + 1, shift)

    def query(self, head: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        return head * on_head + shift, on_tail

    def head_query(self, tail: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        return self.query(tail, on_tail, on_head, -shift)


@Metric
def _interacting_gap(query: Parts, key: Parts) -> Tensor:
    (moved, scale, head), (tail, auxiliary) = query, key
    return -(moved - scale * tail + head * auxiliary).abs().sum(-1)


class TranS(UnitModel):
    """-||h * (t_aux + 1) - t * (h_aux + 1) + h * r_head + t * r_tail + r||_1, with all but r of length 1."""

    name, citation, family, features = "trans", "Zhang et al. 2022", "scaling", features("MSAI")
    metric = _interacting_gap
    blocks = ("x", "aux")

    def entity(self, rows: Tensor) -> Tensor:
        return unit(rows.reshape(-1, self.dim // 2)).view(-1, self.dim)

    def relation_rows(self, count: int) -> Rows:
        return {name: self.noise(count, self.dim // 2) for name in ("on_head", "on_tail", "shift")}

    def relation(self, ids: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        return unit(on_head), unit(on_tail), shift

    def query(self, head: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        vector, auxiliary = self.key(head)
        return vector * (1 + on_head) + shift, auxiliary + 1 - on_tail, vector

    def head_query(self, tail: Tensor, on_head: Tensor, on_tail: Tensor, shift: Tensor) -> Parts:
        return self.query(tail, -on_tail, -on_head, -shift)

    def key(self, entity: Tensor) -> Parts:
        return entity.chunk(2, -1)


@Metric
def _affine_gap(query: Parts, key: Parts) -> Tensor:
    """The query holds the two columns of the 2 x 2 matrix that acts on each pair of the tail's coordinates."""
    (moved, first, second), (x, y) = (part.chunk(2, -1) for part in query), key[0].chunk(2, -1)
    one, other = ((moved[row] - first[row] * x - second[row] * y).abs() for row in (0, 1))
    return -(one + other).sum(-1)


class CompoundE(UnitModel):
    """-||A(h) - B(t)||_1, where each map scales, rotates and then shifts pairs of coordinates.

    `head` maps the head alone, `tail` the tail, and `both` each. Entities have length 1.
    """

    name, citation, family, features = "compounde", "Ge et al. 2023", "rotation", features("MSAICO")
    variants = ("head", "tail", "both")
    blocks = ("x", "y")
    variant: str

    @classmethod
    def defaults(cls, sizes: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        """The side that is not mapped keeps its length, so distances grow with the root of the width."""
        return super().defaults(sizes, given) | {"scale": 4.8 / given.get("dim", 256) ** 0.5}

    def setup(self, known: Known) -> None:
        self.metric = metrics.manhattan if self.variant == "head" else _affine_gap

    def relation_rows(self, count: int) -> Rows:
        rows = {"shift": torch.zeros(count, self.dim)}
        for side in ("head", "tail") if self.variant == "both" else (self.variant,):
            rows[f"{side}_scale"] = self.noise(count, self.dim) + 1
            rows[f"{side}_angle"] = complex_numbers.phases(count, self.dim // 2)
        return rows

    def relation(self, ids: Tensor, shift: Tensor, *maps: Tensor) -> Parts:
        """The two shifts act as one. A side's scale and rotation become the columns of 2 x 2 matrices."""
        columns = [
            _columns(scale, complex_numbers.turn(angle)) for scale, angle in zip(maps[::2], maps[1::2], strict=True)
        ]
        ones = torch.ones_like(shift)
        unchanged = _columns(ones, complex_numbers.turn(0 * shift[:, : self.dim // 2]))
        return (
            shift,
            *(unchanged if self.variant == "tail" else columns[0]),
            *(unchanged if self.variant == "head" else columns[-1]),
        )

    def query(
        self, head: Tensor, shift: Tensor, head_x: Tensor, head_y: Tensor, tail_x: Tensor, tail_y: Tensor
    ) -> Parts:
        moved = _mapped(head, head_x, head_y) + shift
        return (moved,) if self.variant == "head" else (moved, tail_x, tail_y)


def _columns(scale: Tensor, turn: Tensor) -> tuple[Tensor, Tensor]:
    (on_x, on_y), (cosine, sine) = scale.chunk(2, -1), turn.chunk(2, -1)
    return torch.cat([on_x * cosine, on_x * sine], -1), torch.cat([-on_y * sine, on_y * cosine], -1)


@Fused
def _mapped(rows: Tensor, first: Tensor, second: Tensor) -> Parts:
    x, y = rows.chunk(2, -1)
    return tuple(a * x + b * y for a, b in zip(first.chunk(2, -1), second.chunk(2, -1), strict=True))
