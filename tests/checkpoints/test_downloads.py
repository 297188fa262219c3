"""The hub and the corpora's origins, played by a server on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from lispllm.checkpoints import CheckpointError, corpora, open_checkpoint, read_corpus
from lispllm.checkpoints.loading import open_revision

COMMIT = "c0ffee" + "0" * 34


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.server.asked.append(name)
        body = self.server.files.get(name)
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header(
                "X-Error-Code", "EntryNotFound" if self.server.files else "RepoNotFound"
            )
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def publish(server, folder):
    server.files = {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_model_downloads_once_and_then_opens_with_no_request(server, make_checkpoint):
    folder = make_checkpoint()
    publish(server, folder)
    first = open_checkpoint("someone/tiny")
    assert first.origin == {"hub": "someone/tiny", "revision": COMMIT}
    server.asked.clear()
    for again in open_checkpoint("someone/tiny"), open_revision("tiny", "someone/tiny", COMMIT):
        assert np.array_equal(again.weights, open_checkpoint(folder).weights)
    assert server.asked == []


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rope_scaling": {"type": "yarn"}}, "rope_scaling"), ({"hidden_size": 2**22}, "memory")],
)
def test_a_refusal_comes_before_the_weights_download(server, make_checkpoint, options, message):
    publish(server, make_checkpoint("llama"))
    config = json.loads(server.files["config.json"]) | options
    server.files["config.json"] = json.dumps(config).encode()
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint("someone/tiny")
    assert {name for name in server.asked if "." in name} == {"config.json"}


def test_pickled_weights_are_never_fetched(server, make_checkpoint):
    publish(server, make_checkpoint())
    server.files["pytorch_model.bin"] = server.files.pop("model.safetensors")
    with pytest.raises(CheckpointError, match="Pickled"):
        open_checkpoint("someone/tiny")
    assert "pytorch_model.bin" not in server.asked


def test_a_name_the_hub_lacks_is_an_unknown_model(server):
    with pytest.raises(CheckpointError, match="cannot open gtp2: no such model"):
        open_checkpoint("gtp2")


def test_a_hub_that_is_down_is_an_error_without_retries(server, monkeypatch):
    def hang_up(handler):
        server.asked.append(handler.path)

    monkeypatch.setattr(Handler, "do_HEAD", hang_up)
    with pytest.raises(CheckpointError, match="network"):
        open_checkpoint("someone/tiny")
    assert len(server.asked) == 1


@pytest.fixture
def names(server, monkeypatch):
    server.files["names.txt"] = b"emma\nolivia"
    checksum = hashlib.sha256(b"emma\nolivia").hexdigest()
    monkeypatch.setitem(corpora.CORPORA, "names", (f"{server.url}/names.txt", checksum))


def test_a_corpus_downloads_once(server, names):
    assert read_corpus("names") == read_corpus("names") == "emma\nolivia\n"
    assert server.asked == ["names.txt"]


def test_a_corpus_with_the_wrong_checksum_is_refused_and_not_kept(server, names):
    server.files["names.txt"] = b"<html>Sign in</html>"
    with pytest.raises(CheckpointError, match="checksum"):
        read_corpus("names")
    server.files.clear()
    with pytest.raises(CheckpointError, match=r"Fetch http.*yourself"):
        read_corpus("names")
