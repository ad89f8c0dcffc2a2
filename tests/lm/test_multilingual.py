import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from plm import Decoder
from plm.errors import InputError
from plm.lm.corpus import read_lm_data
from plm.lm.folder import LmFolder, shared_weights
from plm.lm.languages import Multilingual, Offsets
from plm.lm.multilingual import Language, count_parameters, train_multilingual
from plm.lm.network import MultilingualLstm, PhoneLstm, random_weights
from plm.lm.options import LmOptions
from plm.lm.plan import plan_languages
from plm.lm.score import perplexity

STORED = Path(__file__).parent / "multilingual-v1"


def write_language(folder, name, syllables, lines):
    """Each word is one of `syllables`, twice. A line has four."""
    rng, words = np.random.default_rng(0), [syllable * 2 for syllable in syllables]
    (folder / f"{name}.lex").write_text("".join(f"{word} {' '.join(word)}\n" for word in words))
    (folder / f"{name}.txt").write_text("".join(" ".join(rng.choice(words, 4)) + "\n" for _ in range(lines)))
    return Language(name, [folder / f"{name}.txt"], folder / f"{name}.lex")


@pytest.fixture(scope="module")
def languages(tmp_path_factory):
    """They share `a`, `i` and `k`, in the opposite order, and one has a sixteenth of the other's text."""
    folder = tmp_path_factory.mktemp("languages")
    return [
        write_language(folder, "big", [c + v for c in "kmpt" for v in "aiu"], 640),
        write_language(folder, "little", [v + c for c in "kns" for v in "ai"], 40),
    ]


@pytest.fixture(scope="module")
def many(languages):
    out = languages[0].lexicon.parent / "many"
    train_multilingual(languages, out, LmOptions(units=64, passes=25))
    return out


def test_a_languages_view_is_the_masked_softmax():
    torch.manual_seed(0)
    shared = random_weights(("</s>", "|", "a", "b", "c"), 64)
    offsets = Offsets(*(torch.randn(x.shape).numpy() for x in vars(Offsets.zeros(shared, 2)).values()))
    model = Multilingual(shared, {"x": ("</s>", "|", "a", "b"), "y": ("</s>", "|", "c")}, offsets)
    ids = torch.tensor([[0, 2, 1, 3, 1], [0, 4, 4, 1, 4]]).T
    p = MultilingualLstm(model).eval().training_logits(ids, torch.tensor([0, 1])).softmax(2)
    assert (p[:, 0, 4] == 0).all() and (p[:, 1, 2:4] == 0).all()
    for row, name, own_ids, columns in [
        (0, "x", ids[:, 0], [0, 1, 2, 3]),
        (1, "y", ids[:, 1] % 2 + (ids[:, 1] == 4) * 2, [0, 1, 4]),
    ]:
        logits, _ = PhoneLstm(model.language(name))(own_ids[:, None])
        torch.testing.assert_close(logits[:, 0].softmax(1), p[:, row, columns])


def test_a_languages_share_grows_as_the_root_of_its_text(languages):
    texts = [read_lm_data(one.texts, one.lexicon).phones for one in languages]
    big, little = plan_languages(texts, LmOptions(passes=5))
    assert big.symbols / little.symbols == pytest.approx(4, rel=1e-3)
    assert big.symbols + little.symbols == pytest.approx(5 * 680 * 21, abs=1)


def test_each_language_is_learnt_with_its_own_phones(languages, many):
    # A line of 21 symbols holds four free choices among n words.
    for language, n in zip(languages, (12, 6), strict=True):
        assert perplexity(LmFolder(many / language.name), language.texts[0]).per_phone < 1.15 * n ** (4 / 21)
    assert LmFolder(many / "little").lstm().symbols == ("</s>", "|", *"aikns")
    assert shared_weights(many).symbols == ("</s>", "|", *"aikmnpstu")
    assert not np.allclose(*(LmFolder(many / name).lstm().output_weight[1] for name in ("big", "little")))
    shared = 11 * (64 + 64 + 1) + 256 * (64 + 64 + 1)
    assert count_parameters(many) == shared + 2 * (64 + 2 * 64 + 2 * 64 + 11)


@pytest.mark.parametrize("method", ["open", "targeted", "fused"])
def test_the_language_settles_what_the_frames_leave_open(many, method):
    tokens = ["<blk>", "|", *"aikmnpstu"]
    frames = np.full((8, len(tokens)), 1e-6)
    frames[1::2, 0] = 1
    frames[::2, [tokens.index("a"), tokens.index("k")]] = 0.5
    for name, word in [("big", "kaka"), ("little", "akak")]:
        decoder = Decoder(tokens, lexicon=many / name / "lexicon.txt", lm=many / name, method=method)
        assert decoder(np.log(frames)).text == word


def test_the_whole_folder_names_its_languages(many, languages, plm):
    status, _, err = plm("lm", "score", many, languages[0].texts[0])
    assert status == 1 and "holds the languages big, little" in err and err.count("\n") == 1


def test_the_command_repeats_a_run_and_reports_dev(languages, plm, tmp_path):
    given = [part for one in languages for part in ("--language", one.name, one.lexicon, *one.texts)]
    for out in "ab":
        dev = ("--dev", "little", *languages[1].texts)
        status, _, err = plm(
            "lm", "multilingual", *given, *dev, "--units", 64, "--passes", 1, "--out", tmp_path / out
        )
        assert status == 0 and "dev perplexity" in err
    assert len({(tmp_path / out / "little/lstm.safetensors").read_bytes() for out in "ab"}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--language a L T", "at least two languages"),
        ("--language a L T --language A L T", "'A' is given twice"),
        ("--language a L T --language ../b L T", "cannot name a language's folder"),
        ("--language a L T --language b L", "expected a name, a lexicon and at least one text"),
        ("--language a L T --language b L T --dev c T", "no --language has that name"),
    ],
)
def test_bad_languages_get_one_line(plm, tmp_path, arguments, message):
    status, _, err = plm("lm", "multilingual", *arguments.split(), "--out", tmp_path / "lm")
    assert status == 1 and message in err and err.count("\n") == 1


def test_version_1_opens(tmp_path):
    many = shutil.copytree(STORED, tmp_path / "many")  # its other files are as in a model of one language
    shutil.copy(shutil.copytree(STORED.with_name("lm-v1"), many / "x") / "lstm.safetensors", many)
    assert shared_weights(many).symbols == LmFolder(many / "x").lstm().symbols == ("</s>", "|", "a", "b")
    with pytest.raises(InputError, match="holds the languages x, y"):
        LmFolder(many)
