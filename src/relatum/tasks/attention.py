"""Which facts a graph encoder attends to when it makes the rows of a triple's two entities."""

from typing import NamedTuple

import numpy as np

from relatum.encoders.network import Network
from relatum.graph.graph import Ids
from relatum.tasks.reasons import Triple


class Attended(NamedTuple):
    entity: int
    facts: Ids
    """One, two for a path, or none for the entity itself."""
    weight: float


def attended(network: Network, facts: Ids, triple: Triple, top: int) -> list[Attended]:
    """The `top` edges into the head, as the tail query sees it, and then those into the tail."""
    (head, relation, tail), found = triple, []
    for entity in dict.fromkeys([head, tail]):
        grounds, weights = (each.numpy() for each in network.heard(entity, relation if entity == head else None))
        for edge in np.argsort(-weights, kind="stable")[:top]:
            numbers = [number for number in dict.fromkeys(grounds[edge]) if number < len(facts)]
            found.append(Attended(entity, facts[numbers], float(weights[edge])))
    return found
