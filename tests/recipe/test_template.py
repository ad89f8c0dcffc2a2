"""The steps of docs/new-language.md, on a language of tones."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import soundfile
from pympi.Elan import Eaf

from plm import Aligner
from plm.lm.folder import LmFolder
from plm.recipe.stages.data import without_quotes
from tests.recipe.conftest import RATE, speak

SMALL = {
    "features": "sample_rate=8000 mel_bins=24",
    "lm": "units=64 effort=0.3",
    "acoustic": "preset=laptop width=32 coarse_blocks=1 max_epochs=10 batch_seconds=8 warp=0 "
    "time_masking=0 frequency_masking=0",
}


def write_story(path, sentences, rng):
    clips, document, start = [speak(words, rng) for words in sentences], Eaf(), 0
    document.add_tier("tx@A")
    document.add_tier("notes")
    document.add_annotation("notes", 0, 100, "check this")
    for words, clip in zip(sentences, clips, strict=True):
        document.add_annotation(
            "tx@A", start * 1000 // RATE, (start + len(clip)) * 1000 // RATE, " ".join(words)
        )
        start += len(clip)
    document.to_file(path.with_suffix(".eaf"))
    soundfile.write(path, np.stack([np.concatenate(clips)] * 2, axis=1), RATE)


def without_unix(patch):
    """No other program, none of the calls that Windows lacks, and its rule that what is open stays put."""
    import torch  # noqa: F401  (its build for Linux runs a program as it loads)

    def refusing_open_files(call):
        def checked(*paths, **options):
            held = Path("/proc/self/maps").read_text()
            held += "".join(f"{file.path}\n" for file in psutil.Process().open_files())
            for path in (Path(path).resolve() for path in paths):
                assert f"{path}/" not in held and f"{path}\n" not in held, f"{path} is open"
            return call(*paths, **options)

        return checked

    for name in ("fork", "sysconf", "sched_getaffinity", "symlink", "getuid", "killpg"):
        patch.delattr(os, name)
    patch.setattr(os, "link", Mock(side_effect=OSError))  # as on a disk formatted as exFAT
    patch.setenv("USERNAME", "user")  # as Windows does; without it, getpass asks getuid
    for name in ("rename", "replace"):
        patch.setattr(Path, name, refusing_open_files(getattr(Path, name)))
    patch.setattr(subprocess, "_fork_exec", None)


def test_from_elan_a_bible_and_a_dictionary_to_a_transcript(plm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "kmst" for vowel in "aiu"]
    words = rng.permutation([first + second for first in syllables for second in syllables])[:30].tolist()
    assert plm("train", "--new", ".")[0] == 0
    assert "exists already" in plm("train", "--new", "settings.toml")[2]
    for folder in ("recordings", "bible"):
        Path(folder).mkdir()
    for number in range(4):
        write_story(Path(f"recordings/story {number}.flac"), rng.choice(words[:25], (20, 4)).tolist(), rng)
    verses = "".join(f"\\v {i + 1} {' '.join(rng.choice(words[:28], 6))}.\n" for i in range(40))
    Path("bible/41MRK.SFM").write_text(f"\\id MRK\n\\c 1\n\\p\n{verses}")
    entry = f'<entry><lexical-unit><form lang="mis"><text>{words[29]}</text></form></lexical-unit></entry>'
    Path("dictionary.lift").write_text(f'<lift version="0.13">{entry}</lift>')

    options = [".", "--nj", 1]
    assert "'tx@A'" in plm("train", "--check", *options)[2]
    options += ["--set", 'corpus.tiers=["tx@*"]']
    options += ["--set", "language.sources.bible.respellings.c=k"]
    options += [f"--set={table}.{change}" for table, changes in SMALL.items() for change in changes.split()]
    with monkeypatch.context() as patch:
        without_unix(patch)
        _, out, err = plm("train", "--check", *options)
        assert "spellings.txt" in out and "Time: about" in out, err
        assert not Path("exp/lm").exists()
        status, out, err = plm("train", *options)
    assert status == 0, err
    assert "features/train" not in err
    assert float(re.search(r"Word error rate: ([\d.]+)%", out)[1]) < 20
    decoded = {path.parent.as_posix() for path in Path("exp").rglob("test.lattices")}
    assert decoded == {"exp/decode/transcripts+bible/fused"}
    assert min(LmFolder("exp/model").source_weights["sources"]) > 0
    assert not [*Path("exp").rglob("*.pt"), *Path("exp").rglob("*.arpa")]
    assert words[27] in Path("exp/text/transcripts+bible.txt").read_text()
    _, again, err = plm("train", *options)
    assert again == out and set(re.findall(r"ran (\d+)", err)) == {"0"}

    assert Aligner("exp/model").normaliser.for_source("bible")("caka") == ["kaka"]

    said = [words[3], words[29], words[7], words[28]]
    soundfile.write("recording.wav", speak(said, rng), RATE)
    Path("exp/model").rename("moved")
    Path("exp").rename("gone")
    status, heard, err = plm(*out.split("Next: plm ")[1].replace("exp/model", "moved").split())
    assert status == 0, err
    assert heard.split()[-4:] == said


def test_pronouncing_where_the_locale_is_not_utf8(tmp_path):
    (tmp_path / "words.txt").write_text("chai\n")
    command = [sys.executable, "-m", "plm", "lexicon", tmp_path / "words.txt", "--lang", "swa"]
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [*command, "--out", tmp_path / "lexicon.txt"], env=os.environ | locale, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "lexicon.txt").read_text("utf-8").split() == ["chai", "t͡ʃ", "a", "i"]


def test_a_text_that_was_read_aloud_does_not_give_away_held_out_speech(tmp_path):
    lines = ["so a b c d e too", "a b c d", "l m n o p q r s", "l m n o p q r", "yes"]
    (tmp_path / "dev").write_text("u1 a b c d e\nu2 k l m n o p q r s t\nu3 yes\n")
    kept = without_quotes([line.split() for line in lines], [tmp_path / "dev"], "bible")
    assert [" ".join(words) for words in kept] == ["a b c d", "l m n o p q r", "yes"]
