import gzip
import math
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice.formats.files import open_lattices, save_lattices
from plm.lattice.formats.names import FORMATS
from plm.lattice.lattice import ACOUSTIC, WORD_LM
from plm.lattice.oracle import oracle_errors
from plm.lattice.paths import best_path, path_words
from plm.lattice.weights import Weights
from tests.lattice.examples import all_paths, assert_well_formed, from_arcs, random_lattice, words_of

HERE = Path(__file__).parent
DIGITS = ["lat.1.gz", "lattice.txt", "compact_lattice.txt"]


@pytest.fixture
def samples(shared):
    return shared / "data" / "formats"


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\na 1\nb 2\nç 7\n")
    return tmp_path / "words.txt"


def best(lattice):
    return " ".join(path_words(lattice, best_path(lattice)))


def scored(lattice):
    return sorted((words_of(lattice, path), lattice.total[path].sum()) for path in all_paths(lattice))


def read(tmp_path, text):
    (tmp_path / "x.lat").write_bytes(text.encode())
    return dict(open_lattices(tmp_path / "x.lat"))


@pytest.mark.parametrize("format", FORMATS)
def test_every_path_survives_a_round_trip(tmp_path, words, format):
    path = tmp_path / "out.gz"
    for seed in range(30):
        old = random_lattice(seed)
        save_lattices(path, [("u", old)], format, words=words)
        source = open_lattices(path, words=words)
        ((_, new),) = source
        assert (source.format, source.mixed_lm) == (format, format in ("kaldi", "kaldi-text", "k2-text"))
        assert_well_formed(new)
        (old_words, old_scores), (new_words, new_scores) = (zip(*scored(x), strict=True) for x in (old, new))
        shift = np.logaddexp.reduce(old_scores) if format == "plf" else 0
        assert new_words == old_words
        assert np.array(new_scores) + shift == pytest.approx(old_scores, abs=1e-4)


@pytest.mark.parametrize("format", FORMATS[:-1])
def test_an_empty_lattice_keeps_its_place(tmp_path, words, format):
    (tmp_path / "in").write_text("1\n\n2\n0 1 1\n1\n\n")
    save_lattices(tmp_path / "out", open_lattices(tmp_path / "in", words=words), format, words=words)
    found = open_lattices(tmp_path / "out", words=words)
    assert [(key, best(lattice)) for key, lattice in found] == [("1", ""), ("2", "a")]


@pytest.mark.parametrize("format", [*FORMATS, "ragged.pt", "plain.pt"])
def test_damage_gives_only_input_errors(tmp_path, words, format):
    path, rng, refused = tmp_path / "damaged", random.Random(0), 0
    if format in FORMATS:
        save_lattices(path, [("u", random_lattice(3))], format, words=words)
    whole = (path if format in FORMATS else HERE / format).read_bytes()
    pieces = [
        b"",
        b"-",
        b"9" * 25,
        b"nan",
        b"\n",
        b" ",
        b"\xff\xff\xff\x7f",
        b"'",
        b"\\",
        b"0",
        b"1e99",
        b"(",
    ]
    for _ in range(300):
        at, piece = rng.randrange(len(whole)), rng.choice([*pieces, rng.randbytes(1)])
        tail = whole[at + rng.choice([1, len(piece), len(piece), len(whole)]) :]
        path.write_bytes(whole[:at] + piece + tail)
        try:
            for _, lattice in open_lattices(path):
                assert_well_formed(lattice)
        except InputError as error:
            assert str(path) in str(error) and "\n" not in str(error)
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u\n0 1 1\n1 0 1\n1\n\n", ":1: .*cycle"),
        ("u\n0 1 1\n1 2 1\n", ":3: .*cut short"),
        ("u\n0 1 1 nan,0,\n1\n\n", ":1: .*NaN"),
        ("u\n0\n\nu\n0\n\n", ": .*twice"),
        ("N=99999999999 L=1\nI=0\n", ":2: .*cut short"),
        ("N=2 L=2\nI=0\nI=1\nJ=0 S=0 E=1\nJ=1 S=1 E=0\n", ":1: .*cycle"),
        ("()\n((('a', print(1), 1),),)", ":2: .*column 3"),
        ("((('a', 0, 2),),)", ":1: .*past the last"),
        ("0 1 -1 0.5\n", ":1: .*cut short"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match="x.lat" + message):
        read(tmp_path, text)


@pytest.mark.parametrize("name", DIGITS)
def test_kaldi_digits_give_kaldis_best_paths(samples, plm, name):
    folder = samples / "kaldi" / "digits"
    _, out, _ = plm("lattice", "best", folder / name, "--acoustic-scale", 0.1)
    assert out == (folder / "best_path_acwt0.1.txt").read_text().replace(" \n", "\n")
    _, lattice = next(iter(open_lattices(folder / name, words=folder / "words.txt")))
    assert best(lattice) == "zero"
    assert lattice.end.tolist() == pytest.approx([0.55, 0.58], abs=0.031)


@pytest.mark.skipif(not shutil.which("lattice-copy"), reason="Kaldi is not on PATH")
@pytest.mark.parametrize("format", ["kaldi", "kaldi-text"])
def test_kaldi_finds_the_same_words_and_alignments_in_ours(samples, tmp_path, plm, format):
    def kaldi(*command):
        return subprocess.run(command, check=True, capture_output=True).stdout

    def decode(path):
        found = kaldi("lattice-best-path", "--acoustic-scale=0.1", f"ark:{path}", "ark,t:-", "ark,t:-")
        return sorted(found.splitlines())

    original, plain = samples / "kaldi/digits/compact_lattice.txt", tmp_path / "plain"
    kaldi("lattice-copy", "--write-compact=false", f"ark:{original}", f"ark:{plain}")
    for path in (plain, samples / "kaldi/digits/lat.1.gz"):
        plm(
            "lattice",
            "prune",
            path,
            "--beam",
            5,
            "--acoustic-scale",
            0.1,
            "--to",
            "plm",
            "--out",
            tmp_path / "a",
        )
        assert open_lattices(tmp_path / "a").mixed_lm
        plm("lattice", "convert", tmp_path / "a", "--to", format, "--out", tmp_path / "b")
        assert decode(tmp_path / "b") == decode(original)


def test_other_kaldi_samples(samples):
    folder = samples / "kaldi/lattice_utils"
    ((_, lattice),) = open_lattices(folder / "lattice.ark.txt", words=folder / "words.txt")
    assert best(lattice) == "the dog is the man's best friend"
    ((key, lattice),) = open_lattices(samples / "kaldi/theanolm/lattice.lat")
    assert key == "utterance_123" and lattice.num_arcs > 30


def test_a_decode_folder_is_read_in_job_order(tmp_path):
    (tmp_path / "num_jobs").write_text("2")
    for job in (10, 2):
        (tmp_path / f"lat.{job}.gz").write_bytes(gzip.compress(b"u%d\n0 1 5\n1\n\n" % job))
    assert [key for key, _ in open_lattices(tmp_path)] == ["u2", "u10"]


@pytest.mark.parametrize(
    ("name", "states", "arcs", "path"),
    [
        ("ami_htk.lat.gz", 27, 36, None),
        ("theanolm.slf", 24, 39, None),
        ("sphinx4.slf", 54, 96, None),
        ("pocketsphinx_goforward.slf", 147, 735, "go forward ten meters"),
        ("pocketsphinx_librivox_0880.slf", 338, 2758, "he was not until this blows young man"),
    ],
)
def test_slf_samples(samples, name, states, arcs, path):
    ((_, lattice),) = open_lattices(samples / "slf" / name)
    if path:  # PocketSphinx writes no LM scores, keeps dead ends, and needs an arc for the sentence end
        assert oracle_errors(lattice, path.split()) == 0
        assert 0.8 * arcs < lattice.num_arcs <= arcs + 1 and lattice.num_states <= states + 1
    else:
        assert (lattice.num_states, lattice.num_arcs) == (states, arcs)


def test_slf_header_quotes_and_node_words(tmp_path):
    text = (
        '\ufeffUTTERANCE="u 1"\r\nbase=10 lmscale=4 acscale=2 wdpenalty=-1\r\nNODES=3 LINKS=2\r\n'
        "I=0 time=0.1 W='em\r\nI=1 t=0.5 WORD=\\303\\247\r\nI=2 t=1\r\n"
        'J=0 START=0 END=1 acoustic=-3 language=-1\r\nJ=1 S=1 E=2 W="a\\"b"\r\n'
    )
    lattice = read(tmp_path, text)["u_1"]
    assert scored(lattice) == [(("'em", "ç", 'a"b'), pytest.approx((-3 - 2 - 1.5) * math.log(10)))]
    assert lattice.end.tolist() == pytest.approx([0.1, 0.5, 1, 1])


@pytest.mark.parametrize(("format", "out"), [("slf", "/folder/"), ("slf", "/file"), ("plf", "/file")])
def test_awkward_words_survive(tmp_path, format, out):
    spellings = ["'em", '"a"', "a\\", "x=1", "a\u00a0b", "(),"]
    lattice = from_arcs([(at, at + 1, word, -1.0) for at, word in enumerate(spellings)])
    save_lattices(f"{tmp_path}{out}", [("../1", lattice), ("2", lattice)], format, weights=Weights(3, 1))
    source = open_lattices(f"{tmp_path}{out}")
    assert source.weights == (Weights(3, 1) if format == "slf" else None)
    assert [best(each) for _, each in source] == [" ".join(spellings)] * 2


@pytest.mark.parametrize("name", ["fisher_dev", "callhome_evltest"])
def test_plf_samples(samples, name):
    lattices = [lattice for _, lattice in open_lattices(samples / "plf" / f"{name}.plf")]
    lines = (samples / "plf" / f"{name}.1best").read_text().splitlines()
    same = [best(lattice) == line.strip() for lattice, line in zip(lattices, lines, strict=True)]
    assert np.mean(same) > 0.98  # a few of the corpus's own lines are not its lattices' best paths


def test_plf_probabilities(tmp_path):
    lattices = read(tmp_path, "((('a',0.25,1),(\"b\",0.75,1)),)\n\n()\n")
    assert [score for _, score in scored(lattices["1"])] == pytest.approx(np.log([0.25, 0.75]))
    assert lattices["2"].num_arcs == lattices["3"].num_arcs == 0


@pytest.mark.parametrize("name", ["plain.pt", "ragged.pt", "k2.txt"])
def test_frame_lattices_that_k2_wrote(name):
    """The words and scores are those of k2's own shortest_path."""
    expected = [("2 1", -5.3544, -1.75, 0.2), ("2", -5.0802, -1.25, 0.16)][name == "k2.txt" :]
    for (_, lattice), (text, total, lm, end) in zip(open_lattices(HERE / name), expected, strict=True):
        arcs = best_path(lattice)
        assert best(lattice) == text
        assert (lattice.total[arcs].sum(), lattice.end.max()) == pytest.approx((total, end), abs=1e-4)
        if name != "k2.txt":
            assert lattice.scores[WORD_LM][arcs].sum() == pytest.approx(lm)
            assert lattice.scores[ACOUSTIC][arcs].sum() == pytest.approx(total - lm, abs=1e-4)


def test_lattices_of_a_graph_made_in_icefalls_way():
    """They have ragged words, `tokens` and a symbol table. The answers are those of k2's shortest_path."""
    lattices = dict(open_lattices(HERE / "icefall.pt")) | dict(open_lattices(HERE / "icefall.txt"))
    assert not lattices.pop("lost").num_arcs
    for key, text, total in ("short", "3 3", -3.3585), ("long", "2 2", -4.8929), ("icefall", "3 3", -3.3585):
        arcs = best_path(lattice := lattices[key])
        assert (best(lattice), lattice.total[arcs].sum()) == (text, pytest.approx(total, abs=1e-4))
        if key != "icefall":
            assert lattice.scores[WORD_LM][arcs].sum() == pytest.approx({"short": -1.32, "long": -1.02}[key])


def test_kaldis_specifiers_and_script_files_are_explained(tmp_path, plm):
    (tmp_path / "lat.scp").write_text("u1 lat.ark:3\nu2 lat.ark:394\n")
    for name in "ark:gunzip -c lat.1.gz|", "ark,t:lat.txt", tmp_path / "lat.scp":
        assert "pipe `lattice-copy" in plm("lattice", "best", name)[2]
    with pytest.raises(InputError, match="name a file"):
        save_lattices("ark:new.ark", [], "kaldi")


def test_k2_arc_with_several_words(tmp_path):
    assert scored(read(tmp_path, "0 1 3 [ 4 5 ] -1\n1 2 -1 [ 6 -1 ] -2\n2\n")["x"]) == [(("4", "5", "6"), -3)]


def test_a_pt_file_with_other_objects_is_refused(tmp_path):
    import torch

    torch.save({"arcs": Weights()}, tmp_path / "x.pt")
    with pytest.raises(InputError, match="more than tensors"):
        open_lattices(tmp_path / "x.pt")


def test_nbest_oracle_and_prune_commands(tmp_path, plm, words):
    path, out, ref = tmp_path / "in", tmp_path / "out", tmp_path / "ref"
    path.write_text("u\n0 1 1 1,10,\n0 1 2 3,0,\n1\n\n")
    ref.write_text("u a\nv b\n")
    assert plm("lattice", "nbest", path, "--words", words)[1] == "u-1 -3.0000 b\nu-2 -11.0000 a\n"
    report = plm("lattice", "oracle", path, "--words", words, "--ref", ref)[1]
    assert "50.00% (1 errors in 2 words)\ndensity 1.00" in report
    plm("lattice", "prune", path, "--beam", 0.5, "--acoustic-scale", 0.1, "--out", out)
    assert out.read_text() == "u \n0\t1\t1\t1,10,\n1\t0,0,\n\n"
    assert plm("lattice", "convert", path, "--to", "slf", "--out", path)[0] == 1
