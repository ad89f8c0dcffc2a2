"""torchaudio's bundles, on tiny ones whose weights lie in torch's cache as a download would leave them."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torchaudio import models, pipelines

from plm.acoustic.loading import open_acoustic, open_tokens
from plm.errors import InputError
from plm.pipeline.bundle import export_model, open_model
from plm.pipeline.sharing import share_model
from plm.recipe.experiment import make_experiment
from plm.recipe.settings import read_recipe

NAME = "torchaudio.pipelines.MMS_FA"
TINY = {
    "extractor_conv_layer_config": [(8, 20, 16), (8, 20, 20)],
    "encoder_embed_dim": 16,
    "encoder_pos_conv_kernel": 4,
    "encoder_pos_conv_groups": 2,
    "encoder_num_layers": 1,
    "encoder_num_heads": 2,
    "encoder_ff_interm_features": 16,
}
SAMPLES = np.random.default_rng(0).normal(0.05, 0.1, 16000).astype(np.float32)


@pytest.fixture
def shrink(tmp_path, monkeypatch):
    """Return a function that puts a tiny bundle in place of a real one, and returns its weights' file."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.chdir(tmp_path)

    def shrink(name):
        real = getattr(pipelines, name)
        bundle = replace(real, _path="tiny.pt", _params=real._params | TINY)
        monkeypatch.setattr(pipelines, name, bundle)
        torch.manual_seed(0)
        outputs = bundle._params["aux_num_out"] + len(bundle._remove_aux_axis)
        weights = tmp_path / "torch/hub/checkpoints/tiny.pt"
        weights.parent.mkdir(parents=True)
        torch.save(models.wav2vec2_model(**bundle._params | {"aux_num_out": outputs}).state_dict(), weights)
        return weights

    return shrink


def scores(model):
    return next(model.posteriors([("one", SAMPLES)]))[1]


@pytest.mark.parametrize("name", ["MMS_FA", "WAV2VEC2_ASR_BASE_960H"])
def test_it_gives_torchaudios_own_posteriors_without_the_star(shrink, name):
    shrink(name)
    bundle, model = getattr(pipelines, name), open_acoustic(name)
    labels = [label for label in bundle.get_labels() if label != "*"]
    with torch.no_grad():
        expected = bundle.get_model()(torch.tensor(SAMPLES)[None])[0][0, :, : len(labels)].log_softmax(1)
    np.testing.assert_allclose(scores(model), expected, atol=1e-5)
    assert (model.tokens.symbols, model.frame_seconds) == (("<blk>", *labels[1:]), 0.02)
    assert open_tokens(f"torchaudio.pipelines.{name}") == model.tokens


def test_an_exported_or_shared_copy_needs_no_download(shrink):
    weights, expected = shrink("MMS_FA"), scores(open_model(NAME).acoustic)
    export_model("model", acoustic=NAME, method="greedy")
    weights.unlink()
    share_model(Path("model"), Path("model.plm"))
    for copy in ("model", "model.plm"):
        np.testing.assert_array_equal(scores(open_acoustic(copy)), expected)
        assert open_tokens(copy) == open_tokens(NAME)
    description = json.loads((path := Path("model/acoustic/bundle.json")).read_bytes())
    description["parameters"]["encoder_embed_dim"] = 1 << 20
    path.write_text(json.dumps(description))
    with pytest.raises(InputError, match="damaged"):
        open_acoustic("model")


def test_a_recipe_takes_it_as_its_acoustic_model(shrink):
    shrink("MMS_FA")
    Path("speech").mkdir()
    settings = Path("settings.toml").resolve()
    settings.write_text(f'corpus_dir = "speech"\nacoustic_model = "{NAME}"\n[language]\nlang = "swa"\n')
    given = make_experiment(settings, read_recipe(settings), Path("exp"), 1).given
    assert (given.inputs, given.tokens) == ([], given.open().tokens)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_pickle_in_torchs_cache_is_not_run(shrink):
    shrink("MMS_FA").write_bytes(pickle.dumps(Trap(), 2))
    with pytest.raises(InputError, match=r"could not load its weights.*tiny\.pt"):
        open_acoustic(NAME)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("HUBERT_BASE", "has no CTC output"),
        ("torchaudio.pipelines.SQUIM_OBJECTIVE", "no wav2vec 2.0, HuBERT or WavLM bundle"),
        ("MMS_NONE", "no wav2vec 2.0, HuBERT or WavLM bundle"),
    ],
)
def test_other_bundles_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        open_acoustic(name)


def test_a_folder_of_the_same_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("MMS_FA").mkdir()
    with pytest.raises(InputError, match="not an acoustic model"):
        open_acoustic("MMS_FA")
