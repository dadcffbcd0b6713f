import os
from pathlib import Path

import pytest

from relatum.graph.layout import Layout
from relatum.graph.reading import read

REAL_DATA = os.environ.get("RELATUM_DATA")


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, exactly, and give its path."""

    def write(content, name="facts.tsv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    """The graph in a file with this content."""
    return lambda content, name="facts.tsv", **layout: read(write(content, name), Layout(**layout))


@pytest.fixture
def real_data(monkeypatch):
    if not REAL_DATA:
        pytest.skip("RELATUM_DATA is not set")
    monkeypatch.setenv("RELATUM_DATA", REAL_DATA)
    return Path(REAL_DATA)
