import os
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import huggingface_hub
import pytest

from plm import Decoder
from plm.acoustic import hub as client
from plm.acoustic.hub import download_size, load_pretrained
from plm.acoustic.loading import open_acoustic
from plm.errors import InputError
from plm.pipeline.bundle import open_model
from tests.acoustic.test_external import LANGUAGES, wav2vec2


class Model:
    @staticmethod
    def from_pretrained(name, **_):
        return name


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The names of the files of every model on a mock hub."""
    files = set()

    def download(name, file):
        if file not in files:
            raise huggingface_hub.errors.RemoteEntryNotFoundError.__new__(
                huggingface_hub.errors.RemoteEntryNotFoundError
            )
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    return files


@pytest.mark.parametrize("weights", ["model.safetensors", "model.safetensors.index.json"])
def test_safetensors_may_be_whole_or_in_shards(hub, weights, tmp_path):
    (tmp_path / weights).write_text('{"weight_map": {"layer": "model-1.safetensors"}}')
    hub.update([weights, "model-1.safetensors"])
    assert load_pretrained(Model, "owner/model", use_safetensors=True) == "owner/model"


def test_a_pickled_model_is_refused_before_transformers_can_ask_the_hub_to_convert_it(hub):
    hub.add("pytorch_model.bin")
    with pytest.raises(InputError, match="a pickle is never read"):
        load_pretrained(Model, "owner/model", use_safetensors=True)


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"ETag": '"a"', "X-Repo-Commit": "0" * 40, "Content-Length": "2"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


def test_a_mirror_with_a_timeout_of_years(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        settings |= {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        code = "from plm.acoustic.hub import model_file; print(model_file('a/b', 'config.json').read_text())"
        said = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings, text=True)
        server.shutdown()
    assert said == "{}\n"


class FolderMirror(SimpleHTTPRequestHandler):
    """Serves one folder as every model, and answers for any other file with the server's bare `status`."""

    def translate_path(self, path):
        return super().translate_path("/" + path.rpartition("/resolve/")[2].partition("/")[2])

    def send_error(self, *_):
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        super().end_headers()

    def end_headers(self):
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{crc32(self.path.rpartition("/")[2].encode())}"')
        super().end_headers()

    def log_message(self, *_):
        self.server.requests += 1


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    wav2vec2(tmp_path / "model", LANGUAGES["eng"], vocab_size=4, pad_token_id=0)
    (tmp_path / "model/tokenizer_config.json").unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(FolderMirror, directory=tmp_path / "model")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.status, server.requests, address = 404, 0, f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # it keeps the first endpoint
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        client._is_offered.cache_clear()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("status", "outage"), [(404, "offline"), (403, "down"), (404, "withdrawn")])
def test_a_model_loads_through_a_mirror_and_then_from_the_cache(
    mirror, status, outage, monkeypatch, tmp_path
):
    mirror.status = status
    assert download_size("we/tiny") == (tmp_path / "model/model.safetensors").stat().st_size
    tokens = open_acoustic("we/tiny").tokens
    assert tokens.symbols == ("<blk>", "|", "a", "b")
    if outage == "offline":
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    elif outage == "down":
        mirror.shutdown()
        mirror.server_close()
    else:
        (tmp_path / "model/config.json").unlink()
    client._is_offered.cache_clear()
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("the client waited to try again"))
    mirror.requests = 0
    assert open_model("we/tiny").acoustic.tokens == Decoder("we/tiny", method="greedy").tokens == tokens
    assert download_size("we/tiny") == 0 and mirror.requests <= 2


def test_a_file_that_the_cache_lacks_is_blamed_on_the_network(mirror, monkeypatch):
    Decoder("we/tiny", method="greedy")  # fetches no weights
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    client._is_offered.cache_clear()
    with pytest.raises(InputError, match=r"the cache lacks its model\.safetensors"):
        open_acoustic("we/tiny")


def test_a_model_that_a_mirror_lacks_is_not_taken_for_one_without_files(mirror, tmp_path):
    (tmp_path / "model/config.json").unlink()
    with pytest.raises(InputError, match="check the name"):
        open_acoustic("we/tiny")
