"""The plainest encoder: a learned row for each entity and each relation."""

from torch import Tensor, nn


class Table(nn.Module):
    def __init__(self, entities: Tensor, relations: Tensor) -> None:
        super().__init__()
        self.entities = nn.Parameter(entities)
        self.relations = nn.Parameter(relations)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The rows of all entities and of all relations. An encoder is asked once for each step."""
        return self.entities, self.relations
