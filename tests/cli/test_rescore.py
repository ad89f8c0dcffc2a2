import json
import math
from dataclasses import replace

import numpy as np
import pytest

from plm import Decoder
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import OTHER
from plm.lattice.paths import best_path
from plm.lattice.weights import Weights
from plm.lm import folder
from plm.ngram.load import load_model
from plm.pipeline.outputs import describe
from plm.text.symbols import read_symbols
from plm.text.transcripts import read_transcripts
from tests.lattice.examples import from_arcs
from tests.search.toys import frames, word_model

ARPA = """\\data\\
ngram 1=5

\\1-grams:
-5\t<unk>
-99\t<s>
-1\t</s>
-1\tcat
-2\tcap

\\end\\
"""


@pytest.fixture
def rescore(plm, tmp_path):
    """`cap` sounds better by 1 nat; `cat` is likelier by 2.3, at a stored LM weight of 0.25."""
    lattice = from_arcs([(0, 1, "cat", -2), (0, 1, "cap", -1), (0, 1, "", -9), (1, 2, "", 0)])
    write_lattices(tmp_path / "in.lat", [("u1", lattice)], Weights(lm_weight=0.25))
    (tmp_path / "lm.arpa").write_text(ARPA)

    def run(*options):
        files = [tmp_path / "in.lat", "--lm", tmp_path / "lm.arpa", "--out", tmp_path / "hyp"]
        status, _, err = plm("rescore", *files, *options)
        return err if status else (tmp_path / "hyp").read_text()

    return run


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "u1 cap"),
        ("--lm-weight 1", "u1 cat"),
        ("--acoustic-scale 0.5", "u1 cat"),
        ("--word-bonus -9", "u1"),
    ],
)
def test_weights_are_the_stored_ones_unless_given(rescore, options, words):
    assert rescore(*options.split()) == words + "\n"


def test_the_rescored_lattices_carry_their_weights(rescore, tmp_path):
    rescore("--lm-weight", 2, "--lattices", tmp_path / "out.lat")
    stored = read_lattices(tmp_path / "out.lat")
    lattice = dict(stored)["u1"]
    assert stored.weights == Weights(lm_weight=2)
    assert lattice.total[best_path(lattice)].sum() == pytest.approx(-2 - 4 * math.log(10))


def test_an_lm_folder(rescore, tmp_path):
    load_model(tmp_path / "lm.arpa").save(tmp_path / "lm" / "words.model")
    folder.FORMAT.write(tmp_path / "lm" / folder.DESCRIPTION)
    assert rescore("--lm", tmp_path / "lm", "--only", "words", "--lm-weight", 1) == "u1 cat\n"


def test_bad_input_gets_one_line_and_no_output(rescore, tmp_path):
    assert "--acoustic-scale above 0" in rescore("--acoustic-scale", 0)
    assert "already an input" in rescore("--lattices", tmp_path / "in.lat")
    (tmp_path / "in.lat").write_bytes((tmp_path / "in.lat").read_bytes()[:-9])
    assert "cut short" in rescore("--lattices", tmp_path / "out.lat")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.lat", "lm.arpa"]


def test_the_files_of_a_folder_are_not_replaced(rescore, plm, tmp_path):
    stored = (tmp_path / "in.lat").rename(tmp_path / "lat.1.gz")
    status, _, err = plm("rescore", tmp_path, "--lm", tmp_path / "lm.arpa", "--out", stored)
    assert status == 1 and "choose another name" in err


def test_a_bad_file_does_not_lose_the_others(rescore, plm, tmp_path):
    (tmp_path / "bad.lat").write_bytes((tmp_path / "in.lat").read_bytes()[:-9])
    (tmp_path / "more.nbest").write_text("u2 -1 cap\nu2 one cat\nu3 -1 cat\n")
    inputs = [tmp_path / name for name in ("bad.lat", "in.lat", "more.nbest")]
    status, _, err = plm("rescore", *inputs, "--lm", tmp_path / "lm.arpa", "--out", tmp_path / "hyp")
    assert status == 1
    assert "bad.lat" in err
    assert "more.nbest:2" in err
    assert (tmp_path / "hyp").read_text() == "u1 cap\nu2 cap\nu3 cat\n"


@pytest.mark.parametrize("name", ["list.nbest", "list.json"])
def test_nbest_lists(rescore, plm, tmp_path, name):
    lists = {"u1": [(-1, "cap cap"), (-5, "cat cat"), (-20, "")], "u2": [(-1, "cap"), (-4, "cat"), (-9, "")]}
    lines = [f"{key} {score} {text}" for key, each in lists.items() for score, text in each]
    if name.endswith("json"):
        records = ({"id": k, "nbest": [{"text": t, "acoustic": s} for s, t in x]} for k, x in lists.items())
        lines = list(map(json.dumps, records))
    (tmp_path / name).write_text("\r\n".join(lines))
    assert plm("rescore", tmp_path / name, "--lm", tmp_path / "lm.arpa", "--out", tmp_path / "hyp")[0] == 0
    assert (tmp_path / "hyp").read_text() == "u1 cat cat\nu2 cap\n"


def test_the_mini_lm_holds_what_was_needed(rescore, plm, tmp_path):
    (tmp_path / "text").write_text("cat\ncat dog\ndog cap\ncat\n")
    plm("ngram", "count", tmp_path / "text", "--out", tmp_path / "counts")
    rescore("--lm", tmp_path / "counts", "--mini-lm", tmp_path / "mini.arpa")
    mini, whole, texts = (
        load_model(tmp_path / "mini.arpa"),
        load_model(tmp_path / "counts"),
        [["cat"], ["cap"], []],
    )
    assert "dog" not in mini.ids
    assert mini.score(texts) == pytest.approx(whole.score(texts), abs=1e-4)


def test_kaldi_lattices_need_the_old_lm(plm, shared, tmp_path):
    digits = shared / "data/formats/kaldi/digits"
    command = ["rescore", digits / "lat.1.gz", "--words", digits / "words.txt", "--lm", digits / "lm.arpa"]
    command += ["--out", tmp_path / "hyp"]
    assert "--old-lm" in plm(*command)[2]
    assert plm(*command, "--old-lm", digits / "lm.arpa")[0] == 0
    words, best = read_symbols(digits / "words.txt"), read_transcripts(digits / "best_path_acwt0.1.txt")
    assert read_transcripts(tmp_path / "hyp") == {k: [words[int(x)] for x in ids] for k, ids in best.items()}


def test_a_sweep_of_our_own_lattices(rescore, plm, tmp_path):
    (tmp_path / "text").write_text("u1 cat\nu2 cat\n")
    (tmp_path / "decode").mkdir()
    (tmp_path / "in.lat").rename(tmp_path / "decode/in.lat")
    files = ["--lm", tmp_path / "lm.arpa", "--text", tmp_path / "text", "--out", tmp_path / "out"]
    status, out, _ = plm(
        "sweep", tmp_path / "decode", *files, "--lm-weights", "0.4,0.5", "--penalties", "0,20"
    )
    assert (status, out) == (0, f"%WER 50.00 [ 1 / 2, 0 ins, 1 del, 0 sub ] {tmp_path}/out/wer_0.5_0.0\n")
    assert "1 del, 1 sub" in (tmp_path / "out/wer_0.4_0.0").read_text()
    assert "2 del" in (tmp_path / "out/wer_0.5_20.0").read_text()
    assert list(dict(read_lattices(tmp_path / "out/in.lat"))) == ["u1"]


@pytest.fixture
def sweep(plm, tmp_path):
    def run(files, text):
        (tmp_path / "decode").mkdir()
        for name, content in files.items():
            (tmp_path / "decode" / name).write_text(content)
        (tmp_path / "text").write_text(text)
        (tmp_path / "lm.arpa").write_text(ARPA)
        models = "--lm", tmp_path / "lm.arpa", "--old-lm", tmp_path / "lm.arpa"
        return plm(
            "sweep", tmp_path / "decode", *models, "--text", tmp_path / "text", "--out", tmp_path / "out"
        )

    return run


def test_a_sweep_scores_no_file_that_it_refuses(sweep, tmp_path):
    status, out, err = sweep({"lat.1": "u1\n0 1 1 1,1,\n1\n\n"}, "u1 cat\n")
    assert (status, out) == (1, "") and "--words" in err
    assert not (tmp_path / "out").exists()


def test_a_sweep_of_several_plf_files(sweep):
    files = {"a.plf": "((('cat',-1,1),),)\n", "b.plf": "((('cap',-1,1),),)\n"}
    assert sweep(files, "a.plf-1 cat\nb.plf-1 cap\n")[1].startswith("%WER 0.00 [ 0 / 2,")


def test_a_bad_lattice_does_not_lose_the_rest_of_its_file(rescore, plm, tmp_path):
    arcs = {
        "u1": "0 1 1 1,1,",
        "cyclic": "0 1 1 1,1,\n1 0 1 1,1,",
        "torn": "0 1 x\n0 1 1",
        "u2": "0 1 2 1,1,",
    }
    (tmp_path / "in.ark").write_text("".join(f"{key}\n{rows}\n1\n\n" for key, rows in arcs.items()))
    (tmp_path / "words.txt").write_text("<eps> 0\ncat 1\ncap 2\n")
    models = [
        "--lm",
        tmp_path / "lm.arpa",
        "--old-lm",
        tmp_path / "lm.arpa",
        "--words",
        tmp_path / "words.txt",
    ]
    status, _, err = plm("rescore", tmp_path / "in.ark", *models, "--out", tmp_path / "hyp")
    assert (status, (tmp_path / "hyp").read_text()) == (1, "u1 cat\nu2 cap\n")
    assert "cycle" in err
    assert "in.ark:11" in err


@pytest.mark.parametrize("format", ["slf", "k2", "k2-text", "plf"])
def test_other_formats_are_written_and_rescored(rescore, plm, tmp_path, format):
    (tmp_path / "words.txt").write_text("<eps> 0\ncat 1\ncap 2\n")
    words, middle = ["--words", tmp_path / "words.txt"], tmp_path / "middle"
    assert rescore(*words, "--lattices", middle, "--out-format", format) == "u1 cap\n"
    for weight, word in [(0, "cap"), (2, "cat")]:
        options = ["--lm", tmp_path / "lm.arpa", "--lm-weight", weight, "--out", tmp_path / "again"]
        assert plm("rescore", middle, *words, *options)[0] == 0
        assert (tmp_path / "again").read_text().split()[1:] == [word]


def test_word_ids_need_their_words(rescore, plm, tmp_path):
    (tmp_path / "in.ark").write_text("u1\n0 1 1 1,1,\n1\n\n")
    (tmp_path / "words.txt").write_text("<eps> 0\ncat 1\n")
    (tmp_path / "ids.arpa").write_text(ARPA.replace("cat", "1"))

    def run(lm, *words):
        models = "--lm", tmp_path / lm, "--old-lm", tmp_path / lm
        return plm("rescore", tmp_path / "in.ark", *models, *words, "--out", "-")

    status, out, err = run("lm.arpa")
    assert (status, out) == (1, "") and "--words" in err
    assert run("lm.arpa", "--words", tmp_path / "words.txt")[:2] == (0, "u1 cat\n")
    assert run("ids.arpa")[:2] == (0, "u1 1\n")


@pytest.mark.parametrize(("scale", "word"), [(1, "cat"), (0.3, "cat"), (0.1, "cap")])
def test_the_acoustic_scale_leaves_hot_words_alone_in_every_command(plm, rescore, tmp_path, scale, word):
    """`cap` sounds worse by 5 and has a bonus of 1, so it wins below a scale of 0.2."""
    lattice = from_arcs([(0, 1, "cat", -10), (0, 1, "cap", -15), (1, 2, "", 0)])
    bonus = np.array([lattice.labels[label].word == "cap" for label in lattice.label], np.float32)
    lattice = replace(lattice, scores={**lattice.scores, OTHER: bonus}, total=lattice.total + bonus)
    write_lattices(tmp_path / "in.lat", [("u1", lattice)], Weights(lm_weight=0))
    best = plm("lattice", "best", tmp_path / "in.lat", "--acoustic-scale", scale)[1]
    assert best == rescore("--acoustic-scale", scale, "--lattices", tmp_path / "out.lat") == f"u1 {word}\n"
    assert plm("lattice", "best", tmp_path / "out.lat")[1] == best


@pytest.fixture
def chinese(tmp_path):
    """The first pass prefers 背景, and can cut 我们 in two ways. The new LM knows only 北京."""
    tokens = ["<blk>", "▁ok", *"我们去北京背景"]
    decoder = Decoder(tokens, lm=word_model(["我们 去 北京 ok", "我们 去 背景 ok", "我 们"]))
    scores = frames([*"我们去", {"北": 0.48, "背": 0.52}, {"京": 0.48, "景": 0.52}, "▁ok"], tokens)
    transcript = decoder(scores)
    assert transcript.text == "我们去背景 ok"
    (tmp_path / "decode").mkdir()
    write_lattices(tmp_path / "decode/in.lat", [("u", transcript.lattice)], Weights())
    (tmp_path / "in.json").write_text(json.dumps({"id": "u"} | describe(transcript, 4)))
    lm = ARPA.replace("1=5", "1=7").replace("-1\tcat\n-2\tcap", "-1\t我们\n-1\t去\n-1\t北京\n-1\tok")
    (tmp_path / "lm.arpa").write_text(lm, encoding="utf-8")


@pytest.mark.parametrize("name", ["decode/in.lat", "in.json"])
def test_rescoring_writes_only_the_models_spaces(chinese, plm, tmp_path, name):
    models = "--lm", tmp_path / "lm.arpa", "--lattices", tmp_path / "out.lat"
    assert plm("rescore", tmp_path / name, *models, "--out", "-")[:2] == (0, "u 我们去北京 ok\n")
    assert plm("lattice", "best", tmp_path / "out.lat")[1] == "u 我们去北京 ok\n"
    lines = plm("lattice", "nbest", tmp_path / "out.lat", "-n", "4")[1].splitlines()
    assert len({line.split(maxsplit=2)[2] for line in lines}) == len(lines) > 1


@pytest.mark.parametrize("said", ["我们去北京 ok", "我们 去 北京 ok"])
def test_a_sweep_counts_words_however_the_reference_is_spaced(chinese, plm, tmp_path, said):
    (tmp_path / "text").write_text(f"u {said}\n", encoding="utf-8")
    files = "--lm", tmp_path / "lm.arpa", "--text", tmp_path / "text", "--out", tmp_path / "out"
    assert plm("sweep", tmp_path / "decode", *files)[1].startswith("%WER 0.00 [ 0 / 4,")
    assert read_transcripts(tmp_path / "out/scoring_kaldi/best_hypotheses.txt") == {"u": ["我们去北京", "ok"]}
