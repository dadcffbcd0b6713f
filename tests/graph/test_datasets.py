"""Named data sets, downloaded from a server on this machine."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from relatum.errors import RelatumError
from relatum.graph import datasets
from relatum.graph.reading import read
from relatum.places import cache_folder

TRIPLES = [("a", "r", "b"), ("b", "r", "c"), ("c", "r", "a")]
IDS = {
    "entity2id.txt": b"3\r\nc\t2\r\na\t0\r\nb\t1\r\n",
    "relation2id.txt": b"1\nr\t0\n",
    "train2id.txt": b"1\n0 1 0\n",
    "valid2id.txt": b"1\n1 2 0\n",
    "test2id.txt": b"1\n2 0 0\n",
}


def archive():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as tar:
        for part, triple in zip(("train", "valid", "test"), TRIPLES, strict=True):
            member = tarfile.TarInfo(f"{part}.txt")
            member.size = 5
            tar.addfile(member, io.BytesIO("\t".join(triple).encode()))
    return {"umls.tar.gz": file.getvalue()}


@pytest.fixture
def serve(tmp_path, write, monkeypatch):
    """Make files the source of `umls`, and give the server."""
    monkeypatch.delenv("RELATUM_DATA", raising=False)
    monkeypatch.setenv("RELATUM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve(files):
            sums = {
                write(data, f"served/{name}").name: hashlib.sha256(data).hexdigest() for name, data in files.items()
            }
            monkeypatch.setitem(
                datasets.SOURCES, "umls", datasets.Source(f"http://127.0.0.1:{server.server_port}", sums)
            )
            return server

        yield serve
        server.shutdown()


@pytest.mark.parametrize("files", [archive(), IDS])
def test_it_downloads_once(serve, files):
    server = serve(files)
    graph = read("UMLS")
    assert (graph.source, graph.triples(), graph.triples("test")) == ("umls", TRIPLES, TRIPLES[2:])
    server.shutdown()
    server.server_close()
    assert read("umls").triples() == TRIPLES


def test_a_corrupt_or_missing_download_leaves_nothing(serve, write):
    serve(archive())
    path = write("something else", "served/umls.tar.gz")
    with pytest.raises(RelatumError, match="does not match its checksum"):
        read("umls")
    path.unlink()
    with pytest.raises(RelatumError, match=r"Could not download umls.*404.*RELATUM_DATA"):
        read("umls")
    assert not list(cache_folder("datasets").iterdir())
    serve(archive())
    assert read("umls").triples() == TRIPLES


def test_a_local_path_wins_and_then_the_data_folder(serve, write, tmp_path, monkeypatch):
    serve(archive())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELATUM_DATA", str(tmp_path / "data"))
    with pytest.raises(RelatumError, match="no verified download of yago3-10"):
        read("yago3-10")
    (tmp_path / "data").mkdir()
    write("x,r,y\n", "data/umls/train.csv")
    assert read("umls").triples() == [("x", "r", "y")]
    write("p,r,q\n", "umls")
    assert read("umls").triples() == [("p", "r", "q")]
