"""What is weighed again or cleared away when the user changes an experiment."""

import json
import re

import pytest
from safetensors.numpy import load_file

from plm.recipe.settings import read_recipe
from plm.recipe.stages import lm, stage_tasks
from plm.recipe.train import model_experiment
from plm.tasks.queue import Queue
from plm.text.transcripts import read_transcripts
from tests.acoustic.joined import save_tiny_whisper


@pytest.fixture
def experiment(toy_recipe, tmp_path):
    def make(*changes):
        settings = toy_recipe / "settings.toml"
        return model_experiment(settings, read_recipe(settings, changes), tmp_path / "exp", 1)

    return make


def run(exp, *stages):
    """Return how many tasks of the last stage ran."""
    return [Queue(stage_tasks(exp, stage), exp.folder).run() for stage in ("data", "lexicon", *stages)][-1]


def test_the_texts_are_weighed_again_when_only_dev_changes(experiment, toy_recipe, monkeypatch):
    monkeypatch.setattr(lm, "_LEAST_DEV_WORDS", 1)
    exp = experiment(("lm.max_symbols", 2000))
    assert (run(exp, "lm"), run(exp, "lm")) == (2, 0)
    description, joined = exp.lm(exp.joined_text) / "lm.json", exp.text(exp.joined_text).read_bytes()
    before = json.loads(description.read_bytes())["source_weights"]["sources"]
    unspoken = set(exp.text("bible").read_text().split()) - set(exp.text("transcripts").read_text().split())
    for key in read_transcripts(exp.reference("dev")):
        (toy_recipe / "speech files" / f"{key}.txt").write_text(" ".join(sorted(unspoken)[:4]))
    assert run(exp, "lm") == 2 and exp.text(exp.joined_text).read_bytes() == joined
    fields = json.loads(description.read_bytes())
    assert fields.pop("source_weights")["sources"][1] > before[1]

    description.write_text(json.dumps(fields))  # as release 0.3.0 wrote it, whose stamps count no more
    assert not any(task.more_inputs() for task in stage_tasks(exp, "lm"))


def test_the_frames_follow_the_models(experiment, tmp_path, caplog):
    def train(*changes):
        caplog.clear()
        exp = experiment(("features.sample_rate", 16000), ("acoustic.max_epochs", 1), *changes)
        with caplog.at_level("INFO", "plm"):
            run(exp, "acoustic")
        return [sorted(load_file(path)) for path in exp.frames.glob("??/*")]

    save_tiny_whisper(whisper := tmp_path / "whisper")
    probed = ("acoustic.encoders", [str(whisper)])
    train(probed)
    train(probed, ("acoustic.width", 16))
    assert "probe:" in caplog.text and not re.search(r"whisper: encoding", caplog.text)
    for layer in (1, 2):
        stored = train(("acoustic.encoder", str(whisper)), ("acoustic.encoder_layers", layer))
        assert stored == [[f"{layer}", f"{layer}.range"]] * 80
    assert not train()
