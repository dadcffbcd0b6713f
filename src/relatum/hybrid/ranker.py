"""Two small networks: which answer of a shortlist is the missing one, and whether a query lacks an answer at all."""

import torch
from torch import Tensor, nn

from relatum.hybrid.shortlist import ABSENT, QUERY_FIGURES, Shortlist, candidate_figures

MEMBERS, WIDTH = 4, 64
"""The ranker is the mean of so many networks. Each leaves out another share of the examples, and is tested on it."""

BLEND = {"embedding 0 log share": 0.7, "strength": 0.7}
"""Where a ranker starts, and stays if there is nothing to learn from."""


def _weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(MEMBERS, *shape).uniform_(-1, 1) / shape[0] ** 0.5)


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(MEMBERS, *shape))


class Scaling(nn.Module):
    """Brings figures to a mean of 0 and a spread of about 1."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        spread, self.centre = torch.std_mean(rows.float(), 0, correction=0)
        self.scale = 1 / spread.clamp(min=0.2)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) * self.scale


class Ranker(nn.Module):
    """A weighted sum of a candidate's figures, plus a network that also sees the query and the other candidates."""

    def __init__(self, embeddings: int, slots: int) -> None:
        super().__init__()
        self.figures = candidate_figures(embeddings)
        count = len(self.figures)
        self.candidates, self.query = Scaling(count), Scaling(QUERY_FIGURES)
        self.first, self.of_query, self.of_slot = (
            _weights(count, WIDTH),
            _weights(QUERY_FIGURES, WIDTH),
            _zeros(slots, WIDTH),
        )
        self.second, self.of_others, self.biases = _weights(WIDTH, WIDTH), _weights(WIDTH, WIDTH), _zeros(2, 1, WIDTH)
        self.last, self.sum, self.rest, self.rest_bias = _zeros(WIDTH, 1), _zeros(count, 1), _zeros(WIDTH, 1), _zeros(1)
        self.become(BLEND)

    @torch.no_grad()
    def become(self, weights: dict[str, float], rest: float = 0) -> None:
        """Be the plain weighted sum of some figures."""
        for each in (self.last, self.sum, self.rest):
            each.zero_()
        self.rest_bias.fill_(rest)
        for name, weight in weights.items():
            self.sum[:, self.figures.index(name)] = weight / self.candidates.scale[self.figures.index(name)]

    def forward(self, lists: Shortlist) -> Tensor:
        """Logits (members, queries, size + 1), with the rest last. The lists are each member's own, or shared."""
        ids, figures, query, slots, rest = lists if lists.ids.dim() == 3 else (column[None] for column in lists)
        shape, scale = (MEMBERS, *ids.shape[1:], WIDTH), self.candidates.scale[:, None]
        first, flat = self.first * scale, figures.flatten(1, 2)  # Scaling the weights spares a pass over the figures.
        of_slot = self.of_slot.gather(1, slots[..., None].expand(MEMBERS, -1, WIDTH))
        shift = self.query(query) @ self.of_query + of_slot + self.biases[:, 0] - self.candidates.centre[None] @ first
        hidden = (flat @ first).view(shape)
        hidden = hidden.add_(shift[:, :, None].to(hidden.dtype)).relu_()
        attention = (figures[..., 0] / 2).softmax(-1)
        others = (attention[:, :, None] @ hidden)[:, :, 0]
        inner = (hidden.flatten(1, 2) @ self.second).view(shape)
        inner = inner.add_((others @ self.of_others + self.biases[:, 1])[:, :, None].to(inner.dtype)).relu_()
        logits = (inner.flatten(1, 2) @ self.last + flat @ (self.sum * scale)).view(shape[:3]).float()
        rest = rest + (others @ self.rest)[..., 0] + self.rest_bias
        return torch.cat([logits.masked_fill(ids < 0, ABSENT), rest[..., None]], 2)


class Need(nn.Module):
    """How much likelier a query is among those that lack an answer than among those of `Background.draw`."""

    def __init__(self, embeddings: int) -> None:
        super().__init__()
        count = len(candidate_figures(embeddings)) + QUERY_FIGURES
        self.scaling, self.first, self.last = Scaling(count), nn.Linear(count, WIDTH), nn.Linear(WIDTH, 1)
        for each in self.last.parameters():
            nn.init.zeros_(each)

    @staticmethod
    def figures(lists: Shortlist) -> Tensor:
        return torch.cat([lists.candidates.amax(1).float(), lists.query], 1)

    def forward(self, figures: Tensor) -> Tensor:
        """The log of that ratio."""
        ratios: Tensor = self.last(self.first(self.scaling(figures)).relu())[:, 0]
        return ratios
