"""hf:NAME, against two servers of our own on loopback: a hub, and the store of its large files."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from test_pretrained import POOLED, assert_as_recorded, checkpoint

import singa_like as sl

COMMIT = "0123456789" * 4
NAME = "BertForSequenceClassification"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path, self.headers))
        revision, name = self.path.partition("/resolve/")[2].split("/", 1)
        if "/us/tiny/" not in self.path or revision not in ("main", "refs%2Fpr", COMMIT):
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        if not (server.folder / name).exists():
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        body = (server.folder / name).read_bytes()
        if server.store and name.endswith(".safetensors"):
            headers = {"X-Linked-Etag": f'"{hashlib.sha256(body).hexdigest()}"'}
            headers |= {"X-Linked-Size": len(body), "Location": server.store.url + self.path}
            return self.answer(302, headers)
        etag = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.takes_ranges
        return self.answer(206 if start else 200, {"ETag": f'W/"{etag}"'}, body[start:])

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in (
            headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(body)}
        ).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(self.server.faults.pop(0)(body) if self.server.faults else body)

    def log_message(self, *_):
        pass


def serve(folder, store=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.folder, server.store = folder, store
    server.requests, server.faults, server.takes_ranges = [], [], True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = checkpoint(tmp_path, NAME)
    server = serve(folder, serve(folder))
    for name in "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.cache = tmp_path / "home/hub/models--us--tiny"
    yield server
    stop(server)
    stop(server.store)


def test_it_fills_the_standard_cache_once_and_then_works_offline(hub, monkeypatch):
    assert_as_recorded(sl.load("hf:us/tiny"), NAME)
    weights = (hub.folder / "model.safetensors").read_bytes()
    link = hub.cache / "snapshots" / COMMIT / "model.safetensors"
    assert str(link.readlink()) == f"../../blobs/{hashlib.sha256(weights).hexdigest()}"
    assert (hub.cache / "refs/main").read_text() == COMMIT

    hub.requests.clear()
    for revision in "", "@refs/pr", f"@{COMMIT}":
        sl.load("hf:us/tiny" + revision)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_as_recorded(sl.load("hf:us/tiny"), NAME)
    with pytest.raises(sl.InputError, match="HF_HUB_OFFLINE"):
        sl.load("hf:us/other")
    assert [command for command, *_ in hub.requests] == ["HEAD", "HEAD"]


def test_a_hub_that_is_down_leaves_the_cache(hub):
    sl.load("hf:us/tiny")
    stop(hub)
    with pytest.warns(match="taken from the cache"):
        assert_as_recorded(sl.load("hf:us/tiny"), NAME)
    with pytest.raises(sl.Error, match="cannot be downloaded"):
        sl.load("hf:us/other")


def test_the_token_goes_only_to_the_hub(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret\n")
    sl.load("hf:us/tiny")
    assert {headers["Authorization"] for *_, headers in hub.requests} == {"Bearer secret"}
    assert [headers["Authorization"] for *_, headers in hub.store.requests] == [None]


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_broken_download_goes_on(hub, takes_ranges):
    hub.store.takes_ranges = takes_ranges
    hub.store.faults = [lambda body: body[:1000]] * 2
    assert_as_recorded(sl.load("hf:us/tiny"), NAME)
    ranges = [headers["Range"] for *_, headers in hub.store.requests]
    assert ranges == [None, "bytes=1000-", f"bytes={2000 if takes_ranges else 1000}-"]


def test_wrong_bytes_never_enter_the_cache(hub):
    hub.faults = [lambda body: body[::-1]]
    hub.store.faults = [lambda body: body[:-1] + bytes([body[-1] ^ 1])] * 4
    with pytest.raises(sl.Error, match=r"model.safetensors .* checksum"):
        sl.load("hf:us/tiny")
    assert not (hub.cache / "snapshots" / COMMIT / "model.safetensors").exists()
    assert_as_recorded(sl.load("hf:us/tiny"), NAME)


def test_nothing_is_downloaded_without_its_lock(hub):
    etag = hashlib.sha256((hub.folder / "model.safetensors").read_bytes()).hexdigest()
    (hub.cache.parent / ".locks" / hub.cache.name / f"{etag}.lock").mkdir(parents=True)
    with pytest.raises(sl.InputError, match=rf"{etag}\.lock cannot be written .* set HF_HOME"):
        sl.load("hf:us/tiny")
    assert not hub.store.requests


def test_a_proxy_is_used(hub, tmp_path, monkeypatch):
    proxy = serve(checkpoint(tmp_path, "BertModel", POOLED))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    assert sl.load("hf:us/tiny").embed("a").shape == (1, 8)
    stop(proxy)
    assert not hub.requests


@pytest.mark.parametrize(
    ("source", "message"),
    [("hf:us/huge", "no such model"), ("hf:../x", "OWNER/NAME"), ("hf:us/tiny@", "OWNER/NAME")],
)
def test_a_wrong_name_is_refused(hub, source, message):
    with pytest.raises(sl.InputError, match=message):
        sl.load(source)
    assert not hub.cache.parent.exists()
