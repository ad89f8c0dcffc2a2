"""The recipe as its users run it, with a made-up corpus and tiny random networks."""

import math
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from plm.acoustic.hub import transformers
from plm.errors import InputError
from plm.intent.model import IntentModel
from plm.lattice.archive import write_lattices
from plm.lattice.build import sentence_lattice
from plm.lattice.formats import plf
from plm.lattice.nodes import word_graph
from plm.lattice.posteriors import arc_posteriors
from plm.lm.lattice.batch import make_batch
from plm.studies.snips.bert import FrozenBert
from plm.studies.snips.examples import Data
from plm.studies.snips.lattices import LatticeOptions, calibrated
from plm.studies.snips.results import results_page
from plm.studies.snips.settings import SIZES, SnipsStudy, read_study
from plm.studies.snips.speech import SynthesisOptions, utterance, with_noise
from plm.studies.study_tasks import read_result
from tests.acoustic.test_external import wav2vec2

ROOT = Path(__file__).parents[3]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
SETTINGS = """
corpus_dir = "my corpus"
few_labels = 3
speech.speed = [400, 450]
decoding.lm = { units = 64, passes = 1 }
intent = { units = 16, layers = 1, epochs = 12, lm = { units = 16, text_epochs = 1, lattice_epochs = 1 } }
authors.train = ["text/train", "asr_1best/train"]
authors.intent = { units = 16, epochs = 12, lm = { units = 16, text_epochs = 1 } }
"""

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


@pytest.fixture
def bert(tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{each}" for each in LETTERS)]
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    network = transformers().BertModel(transformers().BertConfig(vocab_size=len(pieces), **sizes)).eval()
    network.save_pretrained(tmp_path / "bert")
    (tmp_path / "bert" / "vocab.txt").write_text("\n".join(pieces))
    return network


@needs_espeak
def test_from_the_corpus_to_the_page(plm, bert, tmp_path):
    numbers = {"train": range(24), "valid": range(30, 32), "test": range(40, 43)}
    for part in ("text", "asr_1best", "lattice"):
        (tmp_path / "my corpus" / part).mkdir(parents=True)
        for split in numbers:
            rows = [
                f"{x}{n},{x} the one with number {n},{x} it\n"
                for n in numbers[split]
                for x in ("play", "book")
            ]
            (tmp_path / "my corpus" / part / f"{split}.csv").write_text("id,text,label\n" + "".join(rows))
    vocabulary = {symbol: index for index, symbol in enumerate(["<pad>", "|", *LETTERS.upper()])}
    wav2vec2(tmp_path / "model", vocabulary, vocab_size=len(vocabulary), pad_token_id=0)
    models = f"bert = '{tmp_path / 'bert'}'\nspeech.model = '{tmp_path / 'model'}'"
    (tmp_path / "study.toml").write_text(SETTINGS + models)
    exp = tmp_path / "my exp"
    options = ["--settings", tmp_path / "study.toml", "--exp-dir", exp, "--jobs", "1"]

    assert "run from stage 1" in plm("snips", *options, "--stage", "2")[2]
    subprocess.run([ROOT / "run.sh", "--recipe", "snips", *options, "--stop-stage", "1"], check=True)
    status, page, log = plm("snips", *options)
    assert status == 0 and "text: starting" not in log, log
    # The acoustic model is random, so only the systems that read true words can learn.
    for name in ("systems/manual/0", "authors/model/0", "authors/svm", "few/manual/0"):
        assert read_result(exp, name)["runs"][0]["test"] == {"utterances": 6, "wrong": []}
    assert IntentModel.load(exp / "models/few/stage2/0").training["examples"] == 6
    train = read_result(exp, "lattices/train")
    assert train["utterances"] == 24 and train["oracle_errors"] <= train["errors"]
    rows = [[cell.strip() for cell in line.split("|")[1:3]] for line in page.splitlines()]
    assert sum(row[1:] == ["1"] for row in rows) == 20 and page == (exp / "RESULTS.md").read_text()

    assert (exp / "report-private/speech.js").read_text("utf-8").count('"remark":') == 6
    assert '"remark":' not in (exp / "report.html").read_text("utf-8")

    (exp / "RESULTS.md").write_text("my remarks")
    assert "starting" not in plm("snips", *options)[2]
    page = plm("snips", *options, "--stage", "6", "--set", "speech.snr=[0, 5]")[1]
    assert "On our lattices" not in page and "On the authors' test lattices" in page
    assert [path.read_text() for path in (exp / "edited").iterdir()] == ["my remarks"]


@needs_espeak
def test_an_utterance_depends_on_its_id_and_the_seed_alone():
    def say(key, **changes):
        return utterance(key, ["-v", "hello"], 16000, "espeak-ng", replace(SynthesisOptions(), **changes))

    first, other, again, reseeded = say("a"), say("b"), say("a"), say("a", seed=1)
    assert np.array_equal(first, again) and 0.4 < len(first) / 16000 < 2
    assert not np.array_equal(first, other) and not np.array_equal(first, reseeded)
    with pytest.raises(InputError, match="in the voice nonesuch"):
        say("a", voices=("nonesuch",))


def test_every_system_of_a_seed_gets_the_same_few_utterances(tmp_path):
    keys = [f"u{number}" for number in range(60)]
    (tmp_path / "labels").write_text("".join(f"{key} {int(key[1:]) % 3}\n" for key in keys))
    (tmp_path / "best.txt").write_text("".join(f"{key} a\n" for key in keys))
    write_lattices(tmp_path / "all.lat", [(key, sentence_lattice(["a"])) for key in reversed(keys)])

    def drawn(name, seed):
        splits = Data(dict.fromkeys(["train", "test"], tmp_path / name), tmp_path / "labels", 2).read(seed)
        assert sorted(each.label for each in splits["train"]) == [*"001122"] and len(splits["test"]) == 60
        return [each.id for each in splits["train"]]

    assert drawn("best.txt", 0) == drawn("all.lat", 0) != drawn("all.lat", 1)


def test_noise_is_at_the_stated_level():
    speech = 0.1 * np.sin(np.arange(8000, dtype=np.float32))
    noise = with_noise(speech, 12.0, 16000, np.random.default_rng(0)) - np.pad(speech, 1600)
    assert 10 * math.log10(np.mean(speech**2) / np.mean(noise**2)) == pytest.approx(12, abs=0.01)


def test_lattices_are_scaled_before_they_are_pruned():
    lattice = plf.parse("((('a', 0, 1), ('b', -4, 1), ('c', -12, 1),),)", "lattice")
    kept = calibrated(lattice, 0.25, LatticeOptions(beam=2))
    np.testing.assert_allclose(
        arc_posteriors(kept)[kept.label > 0], np.array([math.e, 1]) / (1 + math.e), rtol=1e-6
    )


def test_a_word_has_the_mean_of_its_pieces_in_bert(bert, tmp_path):
    sentences = [["ab", "c"], [], ["much", "longer", "words"]]
    batch = make_batch([word_graph(sentence_lattice(words)) for words in sentences[:2]], torch.device("cpu"))
    found = FrozenBert(str(tmp_path / "bert"), sentences)(batch)
    with torch.no_grad():
        pieces = bert(torch.tensor([[2, 5, 32, 7, 3]])).last_hidden_state[0]
    expected = torch.stack([pieces[0], pieces[1:3].mean(0), pieces[3], pieces[4]])
    assert found.shape == (6, 2, 16)
    np.testing.assert_allclose(found[:4, -1], expected, atol=0.05)


def test_the_page_gives_means_spreads_and_paired_gains():
    def result(wrong):
        run = {"utterances": 100, "wrong": list(range(wrong))}
        return {"runs": [{"valid": run, "test": run}]}

    wrong = {"stage2/0": 2, "stage2/1": 4, "best_lm/0": 20, "best/0": 50}
    page = results_page(SnipsStudy(), {f"systems/{name}": result(count) for name, count in wrong.items()})
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    assert ["LatticeLSTM, both stages", "2", "97.00 ± 1.41", "97.00 ± 1.41", "95.37"] in rows
    assert ["1-best", "1", "50.00", "50.00", "91.89"] in rows
    (interval,) = (row[3] for row in rows if row[1:3] == ["1-best, stage 1 LM", "+17.00"])
    assert [*map(float, interval.split(" to "))] == pytest.approx([17 - 7.2, 17 + 7.2], abs=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("authors.train", ["lattice/test"]), "not to be learnt from"),
        (("seeds", [1, 1]), "different numbers"),
        (("intent.seed", 3), "set by `seeds`"),
        (("speech.snr", [20, 10]), "lowest, highest"),
    ],
)
def test_bad_settings_are_refused(change, cause):
    for path in SIZES.values():
        read_study(path)
        with pytest.raises(InputError, match=cause):
            read_study(path, [change])
