import pytest

import relatum

SMALL = {"dim": 64, "epochs": 8, "effort": 0.3, "device": "cpu", "progress": False}


@pytest.fixture(scope="session")
def small():
    return SMALL


@pytest.fixture(scope="session")
def split():
    return relatum.read("synthetic").split(0)


@pytest.fixture(scope="session")
def auto(split):
    """Of a graph that came split, so nothing is folded in."""
    return relatum.train(split, embeddings="complex,distmult", **SMALL)


@pytest.fixture(scope="session")
def folded_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("folded") / "model"
    relatum.train("synthetic", out=path, **SMALL)
    return path


@pytest.fixture(scope="session")
def folded(folded_folder):
    return relatum.load(folded_folder)
