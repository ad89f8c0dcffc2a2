import random
import re
import shutil
import subprocess
from itertools import groupby

import kaldialign
import numpy as np
import pytest

from plm.errors import InputError
from plm.scoring.alignment import Errors, align, count_errors, edit_errors
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts, write_transcripts


@pytest.fixture
def sclite(tmp_path):
    if not shutil.which("sctk"):
        pytest.skip("sclite is not installed")

    def run(pairs):
        for side, name in enumerate(["ref", "hyp"]):
            lines = [f"{' '.join(pair[side])} (s_{index:05})\n" for index, pair in enumerate(pairs)]
            (tmp_path / name).write_text("".join(lines), encoding="utf-8")
        command = "sctk sclite -r ref trn -h hyp trn -i rm -s -o pra stdout"
        report = subprocess.check_output(command.split(), cwd=tmp_path, errors="replace")
        rows = [map(int, row) for row in re.findall(r"\(#C #S #D #I\) (\d+) (\d+) (\d+) (\d+)", report)]
        return [Errors(right + sub + lost, added, lost, sub) for right, sub, lost, added in rows]

    return run


def random_pairs():
    rng = random.Random(0)
    return [[rng.choices("abcde", k=rng.randint(0, 12)) for _ in range(2)] for _ in range(1500)]


def test_the_total_is_the_edit_distance():
    for reference, hypothesis in random_pairs():
        expected = kaldialign.edit_distance(reference, hypothesis)["total"] if reference else len(hypothesis)
        assert edit_errors(reference, hypothesis) == count_errors(reference, hypothesis).total == expected


@pytest.mark.parametrize("weighted", [False, True])
def test_the_alignment_holds_both_texts_and_the_counted_errors(weighted):
    for reference, hypothesis in random_pairs():
        pairs = align(reference, hypothesis, sclite=weighted)
        assert [said for said, _ in pairs if said] == reference
        assert [heard for _, heard in pairs if heard] == hypothesis
        errors = count_errors(reference, hypothesis, sclite=weighted)
        assert errors.total == sum(said != heard for said, heard in pairs)
        assert errors.insertions == sum(not said for said, _ in pairs)
        assert errors.deletions == sum(not heard for _, heard in pairs)


def test_random_strings_against_sclite(sclite):
    pairs = random_pairs()
    for pair, theirs in zip(pairs, sclite(pairs), strict=True):
        assert count_errors(*pair, sclite=True) == theirs
        ours = count_errors(*pair)
        assert ours == theirs or ours.total < theirs.total


def test_sclite_trades_errors_for_matches():
    reference, hypothesis = list("abcde"), list("xyzab")
    assert count_errors(reference, hypothesis) == Errors(5, substitutions=5)
    assert count_errors(reference, hypothesis, sclite=True) == Errors(5, insertions=3, deletions=3)


@pytest.mark.parametrize("language", ["mboshi", "swahili"])
def test_the_command_agrees_with_sclite_on_real_output(language, shared, sclite, plm, tmp_path):
    folder = shared / "bench" / language
    tokens, references = read_tokens(folder / "tokens.txt"), read_transcripts(folder / "test.txt")
    hypotheses = {}
    with np.load(folder / "test.npz") as posteriors:
        for key in references:
            best = [token for token, _ in groupby(posteriors[key].argmax(1)) if token != tokens.blank]
            hypotheses[key] = "".join(tokens.symbols[token] for token in best).replace("|", " ").split()
    write_transcripts(tmp_path / "greedy.txt", hypotheses)
    expected = sum(sclite([(references[key], hypotheses[key]) for key in references]), Errors())
    assert plm("score", folder / "test.txt", tmp_path / "greedy.txt") == (0, expected.line() + "\n", "")


def test_an_endless_utterance_is_refused():
    with pytest.raises(InputError, match="too long"):
        count_errors(["a"] * 200_000, ["b"] * 200_000)
