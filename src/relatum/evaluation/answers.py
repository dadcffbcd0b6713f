"""The known answers of each query."""

import numpy as np
import torch
from torch import Tensor

from relatum.errors import RelatumError
from relatum.graph.graph import Ids
from relatum.kernels.lists import Lists
from relatum.models.scorer import Queries


class Answers:
    """An index of facts by query, for both sides. Its size follows the facts, whatever is asked of it."""

    def __init__(self, facts: Ids, entities: int, relations: int) -> None:
        if entities * entities * 2 * relations >= 2**63:
            raise RelatumError(
                f"{entities:,} entities and {relations:,} relations are too many: entities squared times relations "
                "must stay under 4e18. Use a part of the graph."
            )
        self.entities, self.relations = entities, relations
        queries, answers = Queries.both_ways(torch.from_numpy(facts))
        codes = np.sort((self._code(queries) + answers).numpy())
        self.codes = torch.from_numpy(codes[np.diff(codes, prepend=-1) != 0])
        self.values = self.codes % entities

    def _code(self, queries: Queries) -> Tensor:
        return (queries.entity * (2 * self.relations) + queries.slots(self.relations)) * self.entities

    def of(self, queries: Queries, below: int | None = None) -> Lists:
        """Each query's answers, or those of them whose id is less than `below`."""
        codes, ends = self._code(queries), (0, below or self.entities)
        return Lists(self.values, *(torch.searchsorted(self.codes, codes + end) for end in ends))

    def holds(self, queries: Queries, answers: Tensor) -> Tensor:
        """Whether each query has that answer."""
        codes = self._code(queries) + answers
        return torch.searchsorted(self.codes, codes, right=True) > torch.searchsorted(self.codes, codes)
