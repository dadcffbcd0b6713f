"""Bring test data that was read apart from a model into that model's numbering."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from relatum.errors import RelatumError
from relatum.evaluation.answers import Answers
from relatum.graph.graph import Facts, Graph, Ids
from relatum.models.scorer import Queries


def with_test_data(own: Graph, data: Graph, part: str) -> tuple[Graph, list[str]]:
    """The model's graph with the data's triples as its test part and all other facts in the filter, and notes.

    Data with parts gives the one that is named; other data gives all its rows. What the model was trained on is left
    out, so the file that a model was trained from gives its test split again, and not a flattering figure.
    """
    entities, entity_ids = _extended(own.entity_names, data.entity_names)
    relations, relation_ids = _extended(own.relation_names, data.relation_names)

    def renumber(triples: Ids) -> Ids:
        return np.stack([entity_ids[triples[:, 0]], relation_ids[triples[:, 1]], entity_ids[triples[:, 2]]], 1)

    def among(triples: Ids, facts: Ids) -> NDArray[np.bool_]:
        queries, answers = Queries.both_ways(torch.from_numpy(triples))
        return Answers(facts, len(entities), len(relations)).holds(queries, answers).numpy()[: len(triples)]

    asked = renumber(data.ids(part if data.split_by else None))
    if not len(asked):
        raise RelatumError(
            f"{data.source} has no {part} triples. Give a file of facts, or a folder with a {part} file."
        )
    used = own.ids("train")
    if among(used, asked).all():
        used = np.concatenate([used, own.ids("valid")])
    fair = ~among(asked, used) | among(asked, own.ids("test"))
    if not fair.any():
        raise RelatumError(
            f"The model was trained on all {len(asked):,} triples of {data.source}, so they cannot test it. "
            "Give facts that it has not seen."
        )
    left_out = f"Left out {(~fair).sum():,} of {len(asked):,} triples, which were used to train the model."
    others = np.concatenate([own.ids("valid"), own.ids("test"), renumber(data.ids())])
    parts = {"train": own.parts["train"], "valid": Facts(others), "test": Facts(asked[fair])}
    graph = replace(own, entity_names=entities, relation_names=relations, parts=parts, split_by=f"from {data.source}")
    return graph, [] if fair.all() else [left_out]


def _extended(own: pa.Array, other: pa.Array) -> tuple[pa.Array, Ids]:
    """The own names followed by the new ones, and the place of each of the other names among them."""
    joined = pc.dictionary_encode(pa.concat_arrays([own, other.cast(own.type)]))
    return joined.dictionary, joined.indices.to_numpy()[len(own) :]
