"""Reading, which needs no PyTorch."""

from typing import Any

from relatum.graph import reading
from relatum.graph.graph import Graph
from relatum.graph.layout import Layout


def read(source: Any, **layout: Any) -> Graph:
    """Read a file, a folder of train/valid/test files, a named data set, a data frame or a list of triples.

    The keywords are the fields of `Layout`, such as `columns="from,type,to"` and `weight="confidence"`.
    """
    return reading.read(source, Layout.of(layout))
