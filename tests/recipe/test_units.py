"""Sentencepiece units through every stage, and a given model's phones."""

import re
import shutil

import numpy as np
import soundfile

from plm.lexicon.entries import read_lexicon
from plm.recipe.experiment import make_experiment
from plm.recipe.runner import run_stage
from plm.recipe.settings import read_recipe
from plm.recipe.stages import STAGES
from plm.recipe.stages.data import read_records, tasks
from plm.tasks.stamps import CACHE, Stamps
from plm.text.token_files import read_tokens


def run(recipe, folder, stages, changes):
    settings = recipe / "settings.toml"
    exp = make_experiment(settings, read_recipe(settings, list(changes.items())), folder, 1)
    for stage in stages:
        run_stage(exp, stage)
    return exp


def test_sentencepiece_units(toy_recipe, tmp_path):
    recipe = shutil.copytree(toy_recipe, tmp_path / "recipe")
    settings = recipe / "settings.toml"
    settings.write_text(settings.read_text().replace('bible = "bible.txt"', ""))
    changes = {
        "lexicon.method": "sentencepiece",
        "lexicon.pieces": 14,
        "acoustic.max_epochs": 14,
        "decoding.methods": ["greedy", "wfst", "graph", "open", "targeted", "fused"],
        "decoding.rescore": ["wfst"],
    }
    exp = run(recipe, tmp_path / "exp", STAGES[1:], changes)
    tokens = read_tokens(exp.tokens)
    assert tokens.marks_word_starts and tokens.boundary is None
    assert max(map(len, tokens.units)) > 1
    assert all("".join(pieces) == f"▁{word}" for word, (pieces,) in read_lexicon(exp.lexicon).items())
    rates = dict(re.findall(r"^\| transcripts *\| (\w+) *\| *([\d.]+)", exp.results.read_text("utf-8"), re.M))
    assert len(rates) == (4 if exp.why_no_k2 else 7)
    assert all(float(rate) < 30 for rate in rates.values()), rates


def test_replaced_audio_outside_the_corpus_renews_its_manifest(toy_recipe, tmp_path):
    audio = sorted(shutil.copytree(toy_recipe / "speech files", tmp_path / "audio").glob("*.wav"))
    (kaldi := tmp_path / "kaldi").mkdir()
    (kaldi / "wav.scp").write_text("".join(f"{x.stem} {x}\n" for x in audio))
    (kaldi / "text").write_text("".join(f"{x.stem} {x.with_suffix('.txt').read_text()}\n" for x in audio))
    exp = run(toy_recipe, tmp_path / "exp", ["data"], {"corpus_dir": str(kaldi)})
    assert not any(map(Stamps(exp.folder / CACHE).why_stale, tasks(exp)))
    recordings, supervisions = exp.manifests("train")
    soundfile.write(read_records(recordings)[0]["sources"][0]["source"], np.zeros(40000), 8000)
    run(toy_recipe, exp.folder, ["data"], {"corpus_dir": str(kaldi)})
    assert read_records(supervisions)[0]["duration"] == 5
    whole = read_records(recordings)
    recordings.write_bytes(recordings.read_bytes()[:40])
    run(toy_recipe, exp.folder, ["data"], {"corpus_dir": str(kaldi)})
    assert read_records(recordings) == whole


def test_a_given_model_gets_its_nearest_phones(toy_recipe, tmp_path):
    changes = {"acoustic.max_epochs": 1}
    first = run(toy_recipe, tmp_path / "first", ["data", "lexicon"], changes)
    run(toy_recipe, first.folder, ["acoustic"], changes)
    (tmp_path / "bible.txt").write_text("Zagi dámu\n")
    (tmp_path / "words.csv").write_text("word,gloss\nmasi,water\n-ti,plural\n")
    (tmp_path / "o.toml").write_text('[sources.bible.respellings]\n"á" = "a"\n')
    changes = {
        "acoustic_model": str(first.acoustic_model),
        "bible": str(tmp_path / "bible.txt"),
        "language.orthography": str(tmp_path / "o.toml"),
        "lexicon.dictionaries": [str(tmp_path / "words.csv")],
    }
    exp = run(toy_recipe, tmp_path / "second", ["data", "lexicon"], changes)
    lexicon = read_lexicon(exp.lexicon)
    assert [lexicon[word] for word in ("zagi", "damu", "masi")] == [[(*w,)] for w in ("saki", "tamu", "masi")]
    assert "ti" not in lexicon
    assert "letters only in bible" in (exp.folder / "log" / "2-lexicon.log").read_text("utf-8")
