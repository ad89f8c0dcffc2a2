"""Agreement with Kaldi's own programs, where they are on PATH."""

import shutil
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from plm import Decoder
from plm.acoustic.posteriors import read_posteriors
from plm.lattice.formats.files import save_lattices
from plm.lattice.weights import Weights
from plm.lexicon.entries import read_lexicon
from plm.ngram.load import load_model
from plm.text.symbols import read_symbols, write_symbols
from plm.text.transcripts import read_transcripts

STEPS = Path(__file__).resolve().parents[2] / "steps"

pytestmark = pytest.mark.skipif(not shutil.which("lattice-lmrescore"), reason="Kaldi is not on PATH")


def kaldi(folder, script):
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def count(plm, folder, text):
    (folder / "lm.txt").write_text(text)
    assert plm("ngram", "count", folder / "lm.txt", "--out", folder / "counts")[0] == 0
    assert plm("ngram", "arpa", folder / "counts", "--out", folder / "new.arpa")[0] == 0


def rescore_with_kaldi(folder):
    """As steps/lmrescore_const_arpa.sh does, from in/lat.1.gz to kaldi.ark."""
    words = list(read_symbols(folder / "words.txt").values())
    words += [word for word in ("<unk>", "<s>", "</s>", "#0") if word not in words]
    write_symbols(folder / "all.txt", words)
    number, lines = {word: str(n) for n, word in enumerate(words)}, []
    for fields in (line.split("\t") for line in (folder / "new.arpa").read_text().splitlines()):
        if len(fields) > 1:
            fields[1] = " ".join(map(number.get, fields[1].split()))
        lines.append("\t".join(fields) + "\n")
    (folder / "new.int").write_text("".join(lines))
    symbols = " ".join(
        f"--{a}-symbol={number[b]}" for a, b in [("bos", "<s>"), ("eos", "</s>"), ("unk", "<unk>")]
    )
    kaldi(
        folder,
        f"""arpa2fst --disambig-symbol='#0' --read-symbol-table=all.txt old.arpa G.fst
        fstproject --project_type=output G.fst words.fst || fstproject --project_output=true G.fst words.fst
        arpa-to-const-arpa {symbols} new.int new.carpa
        lattice-lmrescore --lm-scale=-1 'ark:gunzip -c in/lat.1.gz|' words.fst ark:- |
          lattice-lmrescore-const-arpa ark:- new.carpa ark:kaldi.ark""",
    )


def best_texts(folder, archive, n):
    """For each id, its best texts with their graph and acoustic costs."""
    kaldi(
        folder,
        f"""lattice-determinize --acoustic-scale=0.1 ark:{archive} ark:- |
        lattice-to-nbest --acoustic-scale=0.1 --n={n} ark:- ark:- |
        nbest-to-linear ark:- ark:/dev/null ark,t:texts ark,t:graph ark,t:acoustic""",
    )
    texts, graph, acoustic = (read_transcripts(folder / name) for name in ("texts", "graph", "acoustic"))
    return {(x.rpartition("-")[0], *texts[x]): (float(*graph[x]), float(*acoustic[x])) for x in texts}


def assert_agrees(plm, folder):
    rescore_with_kaldi(folder)
    models = ["--words", folder / "words.txt", "--old-lm", folder / "old.arpa", "--lm", folder / "counts"]
    outputs = ["--out", folder / "hyp", "--lattices", folder / "ours.ark"]
    assert plm("rescore", folder / "in/lat.1.gz", *models, *outputs)[0] == 0
    kaldi(folder, "lattice-best-path --acoustic-scale=0.1 ark:kaldi.ark ark,t:best")
    words = read_symbols(folder / "words.txt")
    best = {key: [words[int(x)] for x in ids] for key, ids in read_transcripts(folder / "best").items()}
    assert read_transcripts(folder / "hyp") == best
    theirs, ours = best_texts(folder, "kaldi.ark", 10), best_texts(folder, "ours.ark", 30)
    assert len(theirs) > len(best)
    for text, costs in theirs.items():
        assert ours[text] == pytest.approx(costs, abs=0.02, rel=1e-5)


@pytest.fixture
def digits(plm, shared, tmp_path):
    folder = shared / "data/formats/kaldi/digits"
    (tmp_path / "in").mkdir()
    for name, copy in [("lat.1.gz", "in/lat.1.gz"), ("words.txt", "words.txt"), ("lm.arpa", "old.arpa")]:
        shutil.copyfile(folder / name, tmp_path / copy)
    count(plm, tmp_path, "two two\ntwo two zero\none\n" * 9 + "three four five six seven eight nine\n")
    return tmp_path


def test_digits(plm, digits):
    assert_agrees(plm, digits)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_script_scores_as_kaldi_does(digits, jobs):
    rescore_with_kaldi(digits)
    words = read_symbols(digits / "words.txt")
    keys = kaldi(digits, "lattice-best-path ark:kaldi.ark ark,t:- | cut -d' ' -f1").split()
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    (digits / "text").write_text("".join(f"{key} {names[int(key.split('_')[-1])]}\n" for key in keys))
    kaldi(
        digits,
        f"""gunzip -c in/lat.1.gz | lattice-copy ark:- ark,scp:all.ark,all.scp
        head -3 all.scp | lattice-copy scp:- 'ark:|gzip >in/lat.1.gz'
        tail -n+4 all.scp | lattice-copy scp:- 'ark:|gzip >in/lat.2.gz'
        '{STEPS}/lmrescore_counts.sh' --nj {jobs} --words words.txt old.arpa counts . in out""",
    )
    for weight, penalty in [(7, 0.0), (12, 0.5), (17, 1.0)]:
        best = kaldi(
            digits,
            f"""lattice-scale --inv-acoustic-scale={weight} ark:kaldi.ark ark:- |
            lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- | lattice-best-path ark:- ark,t:-""",
        )
        lines = ([key, *(words[int(x)] for x in ids)] for key, *ids in map(str.split, best.splitlines()))
        (digits / "hyp").write_text("".join(" ".join(line) + "\n" for line in lines))
        expected = kaldi(digits, "compute-wer --text --mode=present ark:text ark:hyp")
        assert (digits / f"out/wer_{weight}_{penalty}").read_text() == expected
    assert (digits / "out/scoring_kaldi/best_wer").read_text().startswith("%WER")


def test_swahili(plm, shared, tmp_path):
    folder = shared / "bench/swahili"
    with (folder / "lm_news.txt").open() as file:
        count(plm, tmp_path, "".join(islice(file, 2000)))
    pruned = ["--order", 3, "--cutoffs", 0, 0, 1, "--out", tmp_path / "old.arpa"]
    assert plm("ngram", "arpa", tmp_path / "counts", *pruned)[0] == 0
    model, posteriors = load_model(tmp_path / "old.arpa"), read_posteriors(folder / "dev.npz")
    lexicon = {word: x for word, x in read_lexicon(folder / "lexicon.txt").items() if word in model.ids}
    decoder = Decoder(folder / "tokens.txt", lexicon, model, method="targeted")
    decoder.settings = decoder.settings.with_values(lattice_beam=6)
    write_symbols(tmp_path / "words.txt", ["<eps>", *model.words])
    lattices = ((key, decoder(posteriors[key]).lattice) for key in islice(posteriors, 6))
    save_lattices(
        tmp_path / "in/lat.1.gz", lattices, "kaldi", words=tmp_path / "words.txt", weights=Weights()
    )
    assert_agrees(plm, tmp_path)
