"""Finding the relations that state nodes' classes outright."""

import numpy as np
import pandas as pd

from relatum.graph.graph import Ids

PURITY, SUPPORT = 0.95, 3
"""A sign of a class is shared by at least so many labelled nodes, of which this share has that class."""
COVER = 0.75
NO_EDGE = -1


def giveaways(facts: Ids, nodes: np.ndarray, classes: np.ndarray) -> dict[int, float]:
    """The relations in which one sign for each class marks most nodes of the class, with the mean of those shares.

    A sign is an edge of the relation to one certain entity, or having no such edge.
    """
    sizes, labelled = pd.Series(classes).value_counts(), pd.Series(classes, nodes, name="label")
    found: dict[int, float] = {}
    for own, other in ((0, 2), (2, 0)):
        edges = pd.DataFrame({"node": facts[:, own], "relation": facts[:, 1], "sign": facts[:, other]})
        edges = edges.join(labelled, on="node", how="inner").drop_duplicates()
        having = edges.drop_duplicates(["node", "relation"]).value_counts(["relation", "label"]).unstack(fill_value=0)
        lacking = (sizes - having.reindex(columns=sizes.index, fill_value=0)).rename_axis(columns="label")
        signs = pd.concat(
            [
                edges.value_counts(["relation", "sign", "label"]).reset_index(),
                lacking.reset_index().melt("relation", value_name="count").assign(sign=NO_EDGE),
            ],
            ignore_index=True,
        )
        sharing = signs.groupby(["relation", "sign"])["count"].transform("sum")
        signs = signs[signs["count"] >= (PURITY * sharing).clip(lower=SUPPORT)]
        marked = signs["count"] / signs["label"].map(sizes)
        cover = marked.groupby([signs["relation"], signs["label"]]).max().groupby(level=0).sum() / len(sizes)
        for relation, share in zip(cover.index.tolist(), cover.tolist(), strict=True):
            if share >= max(COVER, found.get(relation, 0)):
                found[relation] = share
    return found
