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
def test_safetensors_may_be_whole_or_in_shards(hub, weights):
    hub.add(weights)
    assert load_pretrained(Model, "owner/model", use_safetensors=True) == "owner/model"


def test_a_pickled_model_is_refused_before_transformers_can_ask_the_hub_to_convert_it(hub):
    hub.add("pytorch_model.bin")
    with pytest.raises(InputError, match="a pickle is never read"):
        load_pretrained(Model, "owner/model", use_safetensors=True)
