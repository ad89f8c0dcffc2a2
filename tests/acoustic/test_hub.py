import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from plm.acoustic.hub import load_pretrained
from plm.errors import InputError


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
