"""Hugging Face's own client, against a loopback hub."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from rich.console import Console

from cragline.core.errors import ModelLoadError
from cragline.models.encoders import progress
from cragline.models.encoders.download import download
from cragline.models.encoders.sources import Repository

MODEL = Repository("acme/tiny", "a" * 40)
FILES = {"config.json": b"{}", "merges.txt": b"a b\nc d\n", "model.safetensors": b"weights!" * 250_000}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        listing = {"id": MODEL.id, "sha": MODEL.revision, "siblings": [{"rfilename": file} for file in FILES]}
        body = FILES.get(name) or json.dumps(listing).encode()
        tag = hashlib.sha256(body) if name.endswith("tensors") else hashlib.sha1(b"blob %d\0%b" % (len(body), body))
        self.send_response(200)
        self.send_header("ETag", f'"{tag.hexdigest()}"')
        self.send_header("X-Repo-Commit", MODEL.revision)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        if self.server.refusals:
            status, headers = self.server.refusals.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            return
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.refusals = []
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("CRAGLINE_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("name", FILES)
def test_a_file_that_was_cut_short_is_fetched_again(name):
    (download(MODEL) / name).write_bytes(FILES[name][: len(FILES[name]) // 2])
    assert (download(MODEL) / name).read_bytes() == FILES[name]


def test_without_a_network_a_whole_download_is_used_and_a_damaged_one_is_not(hub):
    folder = download(MODEL)
    hub.shutdown()
    hub.server_close()
    assert download(MODEL) == folder
    (folder / "merges.txt").write_text("a b\n")
    with pytest.raises(ModelLoadError, match="connect to the network once"):
        download(MODEL)


def test_a_hub_that_is_busy_is_tried_again(hub):
    hub.refusals = [(429, {"RateLimit": '"api";r=0;t=0'}), (503, {"Retry-After": "0"})]
    assert (download(MODEL) / "config.json").exists()


@pytest.mark.parametrize(
    ("refusal", "tries", "advice"),
    [
        ((429, {"Retry-After": "0"}), 4, "limiting the rate .* try again later, or set HF_TOKEN"),
        ((429, {"RateLimit": '"api";r=0;t=240'}), 1, "try again in 240 seconds"),
        ((502, {"Retry-After": "0"}), 4, r"failed to serve acme/tiny.* \(HTTP 502\)"),
    ],
)
def test_a_hub_that_stays_busy_is_not_called_a_missing_network(hub, refusal, tries, advice):
    hub.refusals = [refusal] * 9
    with pytest.raises(ModelLoadError, match=advice):
        download(MODEL)
    assert len(hub.refusals) == 9 - tries


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_a_bar_on_a_terminal_and_one_line_in_a_log(monkeypatch, is_terminal):
    console = Console(file=io.StringIO(), force_terminal=is_terminal, highlight=False, _environ={})
    monkeypatch.setattr(progress, "_console", console)
    download(MODEL)
    shown, line = console.file.getvalue(), "Downloading acme/tiny (2 MB)\n"
    assert (shown.count(line), "2.0/2.0 MB" in shown, shown == line) == (1, is_terminal, not is_terminal)
