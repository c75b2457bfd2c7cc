"""Every download here goes to a server on the loopback interface."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cbhf.data.cache import Remote, fetched
from cbhf.data.catalogue import CATALOGUE, load, open_data

CONTENT = b"1 1:1\n" * 50_000
REMOTE = Remote("set/rows.txt", "unused", hashlib.sha256(CONTENT).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if (content := self.server.files.get(self.path[1:])) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut = {}, [], None
        monkeypatch.setenv("CBHF_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("CBHF_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_data_set_is_downloaded_once(shared, mirror, tmp_path):
    mirror.files = {x.place: shared(x.place).read_bytes() for x in CATALOGUE["bibtex"].files}
    for _ in range(2):
        data = open_data("BibTeX")
        assert (data.name, len(data), len(data.test)) == ("bibtex", 4880, 2515)
    assert len(mirror.requests) == 3
    assert files_in(tmp_path) == ["bibtex-test.arff", "bibtex-train.arff", "bibtex.xml"]


@pytest.mark.parametrize("name", ["demo", "bibtex", "delicious", "scene", "banking77"])
def test_a_folder_of_the_users_serves_and_the_listed_shapes_are_true(shared, mirror, name):
    data, entry = load(name, cache=None if name == "demo" else shared(name).parent), CATALOGUE[name]
    assert (len(data) + len(data.test), len(data.actions)) == (entry.rows, entry.actions)
    assert entry.features in (None, data.features.shape[1])
    assert not mirror.requests


def test_a_packed_copy_directly_in_the_folder_serves(mirror, tmp_path):
    (tmp_path / "rows.txt.gz").write_bytes(gzip.compress(CONTENT))
    assert fetched([REMOTE], tmp_path) == [tmp_path / "rows.txt.gz"]
    assert not mirror.requests


@pytest.mark.parametrize(
    ("content", "cut", "fault"),
    [(CONTENT, 100_000, "rows.txt"), (b"other", None, "checksum"), (None, None, "404")],
    ids=["cut short", "other content", "absent"],
)
def test_a_failed_download_leaves_no_file(mirror, tmp_path, content, cut, fault):
    mirror.files, mirror.cut = {REMOTE.place: content}, cut
    with pytest.raises(OSError, match=f"could not download.*{fault}"):
        fetched([REMOTE], tmp_path)
    assert files_in(tmp_path) == []


def test_a_file_with_other_content_is_replaced_but_kept(mirror, tmp_path):
    mirror.files = {REMOTE.place: CONTENT}
    (tmp_path / "set").mkdir()
    (tmp_path / REMOTE.place).write_text("mine")
    assert fetched([REMOTE], tmp_path)[0].read_bytes() == CONTENT
    assert (tmp_path / "set" / "rows.txt.old").read_text() == "mine"


def test_offline_the_message_says_which_file_to_put_where(mirror, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(OSError, match="the connection failed") as raised:
        load("scene")
    for name in ("scene-train.arff", "scene-test.arff", "scene.xml"):
        assert f"/scene/{name} as {tmp_path / 'scene' / name}" in str(raised.value)


def test_a_file_comes_before_the_name_and_an_unknown_name_lists_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").write_text("1 1:1\n")
    assert len(open_data("demo")) == 1
    with pytest.raises(FileNotFoundError, match="bibtx: no such file, and not one of demo, bibtex"):
        open_data("bibtx")


def test_the_demo_is_always_the_same_and_can_be_learned():
    data, again = load("demo"), load("demo")
    assert (data.features != again.features).nnz == (data.labels != again.labels).nnz == 0
    counts = (data.labels.T @ data.features).toarray() + 0.1
    weights = counts / counts.sum(axis=1, keepdims=True) / counts.sum(axis=0)
    right = data.test.labels.toarray()
    reward = right[range(len(right)), (data.test.features @ weights.T).argmax(axis=1)].mean()
    assert right.mean(axis=0).max() < 0.15
    assert 0.7 < reward < 0.98
