import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from plm import Decoder, Settings, tune
from plm.lattice.archive import read_lattices
from plm.lexicon.entries import write_lexicon
from plm.ngram.count import count_sentences
from plm.scoring.rates import word_errors
from plm.text.symbols import write_symbols
from plm.text.transcripts import read_transcripts, write_transcripts
from tests.search.toys import LETTERS, frames, noisy_speech, spelled

WORDS = ["go", "home", "to", "a", "cat", "cap", "cart", "car", "the", "at", "ago"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_symbols("tokens.txt", LETTERS)
    write_lexicon("lexicon.txt", spelled(*WORDS))
    count_sentences([line.split() for line in ("go home", "a cat", "go to the car")], "lm", order=3)
    either = frames([*"__a|ca", {"t": 0.6, "p": 0.4}])
    np.savez("in.npz", two=frames("go|zib|home|zib"), one=either, three=frames("zob"))
    return ["--tokens", "tokens.txt", "--lexicon", "lexicon.txt", "--lm", "lm"]


def test_every_output(plm, files, tmp_path):
    more = [
        "--lattices",
        "lat",
        "--ctm",
        "ctm",
        "--json",
        "json",
        "--nbest",
        2,
        "--unlisted-words",
        "new.tsv",
    ]
    status, _, err = plm("decode", "in.npz", *files, "--out", "hyp", *more)
    assert status == 0
    assert re.fullmatch(r"decoded 0.50 s in [\d.]+ s", err.splitlines()[-1])
    assert (tmp_path / "hyp").read_text() == "two go zib home zib\none a cat\nthree zob\n"
    assert [key for key, _ in read_lattices("lat")] == ["two", "one", "three"]
    assert (tmp_path / "ctm").read_text().startswith("one 1 0.040 0.020 a ")
    one = json.loads((tmp_path / "json").read_text().splitlines()[1])
    assert [hypothesis["text"] for hypothesis in one["nbest"]] == ["a cat", "a cap"]
    rows = list(csv.reader((tmp_path / "new.tsv").read_text().splitlines(), delimiter="\t"))
    assert [row[:3] for row in rows[1:]] == [["zib", "z i b", "2"], ["zob", "z o b", "1"]]
    assert rows[1][4] == "two 0.06-0.12; two 0.24-0.30"


def test_words_at_call_time(plm, files, tmp_path):
    (tmp_path / "hot").write_bytes(b"\xef\xbb\xbfcap\t12\r\n\r\n")
    (tmp_path / "new").write_text("=Zeb z i b\n")
    assert plm("decode", "in.npz", *files, "--out", "hyp", "--hot-words", "hot", "--new-words", "new")[0] == 0
    assert (tmp_path / "hyp").read_text().startswith("two go =Zeb home =Zeb\none a cap\n")


def test_bad_utterances_are_named_and_the_rest_are_written(plm, files, tmp_path):
    pickled = np.array([{}], object)
    np.savez("in.npz", nan=frames("go") * np.nan, good=frames("go"), wide=np.zeros((3, 99)), pickled=pickled)
    status, _, err = plm("decode", "in.npz", *files, "--out", "hyp")
    assert (status, (tmp_path / "hyp").read_text()) == (1, "good go\n")
    for cause in ("nan: frame 0 holds NaN", "wide: the scores have 99 columns", "pickled: not a readable"):
        assert f"in.npz: {cause}" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tokens.txt", "--out", "hyp"], "tokens.txt: not a whole .npz"),
        (["in.npz", "--out", "lexicon.txt"], "lexicon.txt: is already an input"),
        (["in.npz", "--out", "hyp", "--method", "best"], "unknown method 'best'"),
        (["in.npz", "--out", "hyp", "--beam", "0"], "--beam must be a positive number"),
        (["in.npz", "--out", "hyp", "--json", "j", "--nbest", "-1"], "--nbest must be 0 or more"),
        (["in.npz", "--out", "hyp", "--graph", "graph"], "fused uses no graph"),
        (["in.npz", "--out", "hyp", "--jobs", "0"], "jobs must be from 1 to 1024"),
        (["in.npz", "--out", "hyp", "--settings", "tokens.txt"], "not a plm settings file"),
    ],
)
def test_bad_input(plm, files, tmp_path, arguments, cause):
    status, _, err = plm("decode", *arguments, *files)
    assert status == 1
    assert cause in err.splitlines()[-1]
    assert not (tmp_path / "hyp").exists()


def test_stream_through_a_pipe_without_torch(files):
    pipe = io.BytesIO()
    for piece in ("go|h", "ome|t", "o"):
        np.save(pipe, frames(piece))
    code = "import sys; from plm.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "stream", *files]
    result = subprocess.run(command, input=pipe.getvalue(), capture_output=True, check=True)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["final"], line["text"]) for line in lines[1:]] == [(False, "go home")] * 2 + [
        (True, "go home to")
    ]


def speech(seed, count):
    rng = np.random.default_rng(seed)
    utterances = {f"u{i}": noisy_speech(rng, WORDS, 6, noise=3.5) for i in range(count)}
    return {key: scores for key, (_, scores) in utterances.items()}, {
        key: x for key, (x, _) in utterances.items()
    }


def test_tuning_mends_bad_weights_on_other_speech(plm, files):
    Settings().with_values(lm_weight=0.2, new_word_cost=-3, word_bonus=4).write("bad.json")
    (dev, dev_text), (test, test_text) = speech(0, 40), speech(1, 40)
    np.savez("dev.npz", **dev)
    np.savez("test.npz", **test)
    write_transcripts("dev.txt", dev_text)
    assert plm("tune", "dev.npz", "dev.txt", *files, "--settings", "bad.json", "--out", "good.json")[0] == 0
    rates = []
    for settings in ("bad.json", "good.json"):
        plm("decode", "test.npz", *files, "--settings", settings, "--out", "hyp")
        rates.append(word_errors(test_text, read_transcripts("hyp")).rate)
    assert rates[1] < rates[0] / 3


def test_one_utterance_hardly_moves_the_weights(files):
    decoder = Decoder("tokens.txt", "lexicon.txt", "lm")
    scores = frames([*"a|ca", {"t": 0.9, "p": 0.1}], doubt=1e-3)
    before = decoder(scores).weights
    tuned = tune(decoder, {"u": scores}, {"u": "a cap"})
    assert vars(tuned.weights) == pytest.approx(vars(before), abs=0.5)
    assert decoder.settings == tuned


def test_tuning_needs_shared_ids(plm, files):
    write_transcripts("dev.txt", {"other": ["go"]})
    status, _, err = plm("tune", "in.npz", "dev.txt", *files, "--out", "settings.json")
    assert (status, "share no id" in err) == (1, True)
