"""Encoders that attend twice: among the edges of a group, such as one relation, and then among the groups."""

from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from relatum.encoders.attention import AttentionLayer, TripleAttention
from relatum.encoders.builders import with_motifs
from relatum.encoders.layer import QUIET, Layer
from relatum.encoders.neighbourhood import SLOPE, Neighbourhood, add, copy, multiply
from relatum.encoders.network import Network, Pass
from relatum.encoders.table import Encoded
from relatum.kernels.backend import FLOOR
from relatum.kernels.messages import Read, edge_sums


def _among_relations(logits: Tensor, edges: Neighbourhood) -> Tensor:
    """For each edge, its relation's share among those of its target, from a logit for each such pair."""
    pairs = edges.wiring.pairs
    return pairs.of_edges.spread(pairs.target.softmax(logits, pairs.of_edges.sums(edges.counts).ne(0).float()))


class RGHAT(AttentionLayer):
    """(lrelu(W_3 (h_i + m)) + lrelu(W_4 (h_i * m))) / 2, where m sums b = W_2 [a; h_j] for a = W_1 [h_i; z_r].

    An edge's weight is softmax(lrelu(p . a)) among the entity's relations times softmax(lrelu(q . b)) within its
    relation. Heads lie side by side, and an entity's own share of b counts once, even if it has no edge.
    """

    name = "rghat"

    def setup(self) -> None:
        self.own, self.link, self.again, self.other = (self.dense() for _ in range(4))
        self.again.weight.data *= QUIET
        self.other.weight.data *= QUIET
        self.judges, self.of_sum, self.of_product = self.vectors(2, self.dim), self.dense(own=2), self.dense()

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        a, pairs, sums = (self.own(edges.own(rows)), self.link(links)), edges.wiring.pairs, []
        b = self.again(a[0]), self.again(a[1]), self.other(rows)
        for a_own, a_link, own, link, other, (p, q) in self.by_head(*a, *b, self.judges):
            outer = F.leaky_relu(pairs.target.spread(a_own @ p) + pairs.slot.spread(a_link @ p), SLOPE)
            inner = edges.softmax(edges.logits(own @ q, link @ q, other @ q), pairs.of_edges)
            sums.append(own + edges.pool(add, edges.attended(inner * _among_relations(outer, edges)), other, link))
        return torch.cat(sums, 1)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        gathered = self.drop(gathered)
        return (
            F.leaky_relu(self.of_sum(own + gathered), SLOPE) + F.leaky_relu(self.of_product(own * gathered), SLOPE)
        ) / 2


class LSAGAT(TripleAttention):
    """elu(W_0 h_i + sum(softmax(q . tanh(W m)) m)), with one m for each motif: cycles, triangles and stars; z' = W z.

    An interpretation of a system known only in outline. m sums the relation's and the neighbour's shares of c under
    M2GNN's attention, among the edges of that motif. W_0 is the entity's own share of c.
    """

    name, wiring = "lsa-gat", staticmethod(with_motifs)
    options: ClassVar = {**Layer.options, "heads": 1}

    def setup(self) -> None:
        super().setup()
        self.summary, self.critic = self.vectors(self.dim, 16), self.vectors(16)

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        shares, motifs, heads, sums = self.shares(rows, links, edges), edges.wiring.by_kind, [], []
        for own, link, other, judge in self.by_head(*shares, self.judge):
            heads.append(edges.softmax(edges.logits(own @ judge, link @ judge, other @ judge), motifs))
            sums.append(edges.pool(add, heads[-1], other, link, motifs))
        pooled = torch.cat(sums, 1) if len(sums) > 1 else sums[0]
        logits = (
            ((pooled @ self.summary).tanh() @ self.critic).float().masked_fill(motifs.sums(edges.counts) == 0, FLOOR)
        )
        weights = logits.view(-1, edges.wiring.kinds).softmax(1)
        for head in heads:
            edges.attended(head * motifs.spread(weights.detach().flatten()))
        gathered: Tensor = shares[0] + self.drop((weights[..., None] * pooled.view(*weights.shape, -1)).sum(1))
        return gathered


class Focused(Network):
    """The entity of a query passes through the last layer once more, which then knows what is asked."""

    def setup(self) -> None:
        self.is_static = False

    def finish(self, now: Pass, encoded: Encoded) -> Encoded:
        return encoded._replace(focus=partial(self._focus, now))

    def _focus(self, now: Pass, ids: Tensor, slots: Tensor) -> Tensor:
        depth = self.design.layers
        return self.with_biases(now, self.through(now, depth, self.edges(now, depth, ids, slots))[0], ids)


class TRAR(Layer):
    """tanh(W_0 h_i + sum(beta_r softmax(lrelu(a_r . [h_i; h_j])) W h_j)), with the softmax within each relation.

    An interpretation of a system known only in outline. For the entity of a query q, beta is softmax(U z_r . V z_q)
    among its relations; for a candidate, and in earlier layers, they weigh alike. z' = W z.
    """

    name, has_attention, network = "trar", True, Focused

    def setup(self) -> None:
        self.judges, self.weight, self.own = self.vectors(2, self.slots, self.dim), self.dense(), self.dense(own=1)
        self.weight.weight.data *= QUIET
        self.offered, self.wanted = self.dense(), self.dense()

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        pairs = edges.wiring.pairs
        of_target = edge_sums(multiply, Read(edges.own(rows), pairs.target), Read(self.judges[0], pairs.slot))
        of_source = edge_sums(multiply, Read(rows, edges.source), Read(self.judges[1], edges.slot))
        inner = edges.softmax(F.leaky_relu(pairs.of_edges.spread(of_target) + of_source, SLOPE), pairs.of_edges)
        outer = torch.zeros_like(of_target)
        if edges.asked is not None:
            wanted = self.wanted(links.index_select(0, edges.asked))
            outer = edge_sums(multiply, Read(wanted, pairs.target), Read(self.offered(links), pairs.slot))
        return edges.pool(copy, edges.attended(inner * _among_relations(outer, edges)), rows)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return torch.tanh(self.own(own) + self.drop(self.weight(gathered)))
