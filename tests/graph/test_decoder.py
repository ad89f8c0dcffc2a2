import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from plm import Decoder
from plm.errors import InputError
from plm.graph.decoder import GraphDecoder
from plm.graph.targeted import build_targeted
from plm.graph.wfst import build_wfst
from plm.lattice.lattice import WORD_LM
from plm.lattice.paths import best_path, path_words
from plm.lattice.weights import Weights
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import SPECIAL_WORDS
from plm.text.symbols import read_symbols
from plm.text.tokens import Tokens
from tests.search.toys import frames, spelled, word_model

pytestmark = pytest.mark.usefixtures("k2_python")

SAMPLE = Path(__file__).parent / "samples" / "graph-v1"
TOKENS = Tokens.from_symbols([*"eghmot|", "<blk>"])
LEXICON = {word: [tuple(word)] for word in ("go", "home", "to", "too", "zoo")}
MODEL = model_from_ids(np.array([3, 4, 2, 5, 6, 7, 2], np.int32), [*SPECIAL_WORDS, *LEXICON], 2)


def spoken(text, otherwise=-20.0):
    """One frame per character; `_` is the blank."""
    logp = np.full((len(text), len(TOKENS)), otherwise, np.float32)
    logp[range(len(text)), ["eghmot|_".index(character) for character in text]] = 0
    return logp


def decode(decoder, *posteriors, beam=10):
    return decoder.decode(posteriors, Weights(), beam=beam, lattice_beam=5)


def text_of(lattice):
    return " ".join(path_words(lattice, best_path(lattice)))


@pytest.fixture
def graph(one_k2, tmp_path):
    build_wfst(TOKENS, LEXICON, MODEL, tmp_path / "my graph é")
    return tmp_path / "my graph é"


@pytest.fixture
def decoder(graph):
    with GraphDecoder(graph) as decoder:
        yield decoder


def test_words_have_the_times_of_their_phones(decoder):
    (lattice,) = decode(decoder, spoken("__________gg_oo__||_home__"))
    arcs = best_path(lattice)
    assert [lattice.labels[label][:2] for label in lattice.label[arcs]] == [
        ("go", ("g", "o")),
        ("home", ("h", "o", "m", "e")),
        ("", ()),
    ]
    assert lattice.begin[arcs] == pytest.approx([0.2, 0.4, 0.52])
    assert lattice.end[arcs] == pytest.approx([0.3, 0.48, 0.52])


def test_marks_and_outer_boundaries_are_blanks_to_the_decoder(one_k2):
    tokens, model = ["<blk>", "<unk>", *"|ago"], word_model(["a go a", "go a go"], 2)
    paths = ["_go_|__", "__|_go", ["g", "<unk>", "o"], "_|a|go|_", "_|_", ""]
    with Decoder(tokens, spelled("a", "go"), model, method="wfst") as decoder:
        found = decoder.decode_batch([frames(path, tokens) for path in paths])
    assert [each.text for each in found] == ["go", "go", "go", "a go", "", ""]
    assert [each.nbest(1)[0].parts["acoustic"] for each in found] == pytest.approx([0] * 6, abs=1e-3)


def test_a_hopeless_utterance_is_partial_and_harms_no_other(decoder):
    texts = ["too", "go|ho", "", "to_o", "___", "hom", "go|home"]
    lattices = decode(decoder, *(spoken(text, -np.inf) for text in texts))
    assert list(map(text_of, lattices))[:5] == ["to", "go", "", "too", ""]
    assert text_of(lattices[-1]) == "go home"
    assert [lattice.partial for lattice in lattices] == [text in ("go|ho", "hom") for text in texts]
    assert all(np.isfinite(lattice.total).all() for lattice in lattices)


def test_no_surviving_path_is_retried_and_then_cut_back(one_k2, tmp_path):
    # Every long word is still unfinished at the end, and they crowd out all else.
    rng = np.random.default_rng(0)
    long_words = ["".join(rng.choice(list("ehmt"), 30)) for _ in range(20_000)]
    lexicon = LEXICON | {word: [tuple(word)] for word in long_words}
    babble = spoken("_" * 14, -np.inf)
    babble[:] = [-1.4, -np.inf, -1.4, -1.4, -np.inf, -1.4, -np.inf, -np.inf]
    build_wfst(TOKENS, lexicon, MODEL, tmp_path, extra_words=True)
    with GraphDecoder(tmp_path) as decoder:
        lattices = decode(decoder, np.vstack([spoken("go|", -np.inf), babble]), babble, spoken("go|home"))
    assert [(text_of(each), each.partial) for each in lattices] == [
        ("go", True),
        ("", True),
        ("go home", False),
    ]


def test_bad_posteriors_are_refused(decoder):
    with pytest.raises(InputError, match=r"\(10, 6\).* 8 tokens"):
        decode(decoder, np.zeros((10, 6), np.float32))
    with pytest.raises(InputError, match=r"utterance 2.*NaN"):
        decode(decoder, spoken("go"), spoken("go", np.nan))


def test_what_cannot_be_built_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no word.*can be spelled.*x y"):
        build_wfst(TOKENS, {"go": [("x", "y")]}, MODEL, tmp_path)
    with pytest.raises(InputError, match="holds no word"):
        build_wfst(TOKENS, {"og": [("o", "g")]}, MODEL, tmp_path)
    with pytest.raises(InputError, match="needs a phone LM"):
        build_targeted(TOKENS, LEXICON, MODEL, tmp_path)


def test_letter_case_is_reconciled(tmp_path):
    tokens = Tokens.from_symbols([*"EGHMOT|", "<blk>"])
    build_wfst(tokens, {word.upper(): variants for word, variants in LEXICON.items()}, MODEL, tmp_path / "g")
    with GraphDecoder(tmp_path / "g") as decoder:
        (lattice,) = decode(decoder, spoken("go|home"))
    assert text_of(lattice) == "GO HOME"
    lm = lattice.scores[WORD_LM][best_path(lattice)].sum()
    assert lm == pytest.approx(MODEL.score([["go", "home"]])[0], abs=1e-4)


def test_words_that_the_tokens_cannot_spell_are_counted(graph):
    assert json.loads((graph / "graph.json").read_text())["pronunciations_left_out"] == 1
    assert "zoo" not in read_symbols(graph / "words.txt").values()


def test_plain_k2_decodes_a_stored_graph(graph, k2_python):
    script = """
import sys, k2, torch
graph = k2.Fsa.from_dict(torch.load(sys.argv[1], weights_only=True))
logp = torch.eye(8)[[2, 5, 7, 3, 5, 4, 1]][None] * 20 - 20  # go|home, with the blank moved to the front
dense = k2.DenseFsaVec(logp, torch.tensor([[0, 0, 7]], dtype=torch.int32))
best = k2.shortest_path(k2.intersect_dense_pruned(k2.create_fsa_vec([graph]), dense, 20, 8, 30, 1000), True)
print(*best.aux_labels[best.aux_labels > 0].tolist())
"""
    ids = subprocess.check_output([k2_python, "-c", script, graph / "HLG.pt"], text=True).split()
    assert [read_symbols(graph / "words.txt")[int(word)] for word in ids] == ["go", "home"]


def test_a_version_1_graph_decodes_in_two_jobs_until_one_dies():
    texts = ["go", "go|home", "to|go|home", "home"] * 2
    with GraphDecoder(SAMPLE, jobs=2) as decoder:
        lattices = decode(decoder, *map(spoken, texts))
        assert list(map(text_of, lattices)) == [text.replace("|", " ") for text in texts]
        lm = lattices[1].scores[WORD_LM][best_path(lattices[1])].sum()
        assert lm == pytest.approx(MODEL.score([["go", "home"]])[0], abs=1e-4)

        decoder._processes[0]._process.kill()
        with pytest.raises(InputError, match=r"while decoding.*lack of memory"):
            decode(decoder, *map(spoken, texts))


def test_a_damaged_graph_is_named(tmp_path):
    graph = shutil.copytree(SAMPLE, tmp_path / "graph")
    (graph / "HLG.pt").write_bytes((SAMPLE / "HLG.pt").read_bytes()[:500])
    with pytest.raises(InputError, match=r"HLG\.pt.*build the graph again"):
        GraphDecoder(graph)
    (graph / "lexicon.txt").write_text("go g o\n")
    with pytest.raises(InputError, match="do not match"):
        GraphDecoder(graph)
