"""The steps of docs/new-language.md, on a language of tones."""

import shutil
from pathlib import Path

import numpy as np
import soundfile
from pympi.Elan import Eaf

from tests.pipeline.recipe.conftest import RATE, speak

SMALL = {
    "features": "sample_rate=8000 mel_bins=24",
    "lm": "units=64 effort=0.3",
    "acoustic": "width=32 coarse_blocks=1 max_epochs=10 batch_seconds=8 warp=0 "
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


def test_from_elan_a_bible_and_a_dictionary_to_a_transcript(plm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "kmst" for vowel in "aiu"]
    words = rng.permutation([first + second for first in syllables for second in syllables])[:30].tolist()
    shutil.copy(Path(__file__).parents[3] / "egs/template/settings.toml", tmp_path)
    for folder in ("recordings", "bible"):
        Path(folder).mkdir()
    for number in range(4):
        write_story(Path(f"recordings/story {number}.flac"), rng.choice(words[:25], (20, 4)).tolist(), rng)
    verses = "".join(f"\\v {i + 1} {' '.join(rng.choice(words[:28], 6))}.\n" for i in range(40))
    Path("bible/41MRK.SFM").write_text(f"\\id MRK\n\\c 1\n\\p\n{verses}")
    entry = f'<entry><lexical-unit><form lang="mis"><text>{words[29]}</text></form></lexical-unit></entry>'
    Path("dictionary.lift").write_text(f'<lift version="0.13">{entry}</lift>')

    options = ["--recipe", tmp_path, "--exp-dir", "exp", "--nj", 1]
    assert "'tx@A'" in plm("stage", "data", *options)[2]
    options += ["--set", 'corpus.tiers=["tx@*"]']
    options += [f"--set={table}.{change}" for table, changes in SMALL.items() for change in changes.split()]
    for stage in ("data", "lexicon", "lm", "acoustic", "graphs", "decode", "rescore", "score"):
        status, _, err = plm("stage", stage, *options)
        assert status == 0, err

    said = [words[3], words[29], words[7], words[28]]
    soundfile.write("interview.wav", speak(said, rng), RATE)
    monkeypatch.chdir("exp")
    assert Path("pronunciations/spellings.txt").exists()
    assert plm("posteriors", "../interview.wav", "--model", "acoustic", "--out", "../interview")[0] == 0
    command = (
        "decode ../interview/posteriors.npz --tokens tokens.txt --lexicon lang/lexicon.txt "
        "--lm lm/transcripts --settings decode/transcripts/fused/settings.json "
        "--out ../said.txt --unlisted-words ../new.tsv"
    )
    assert plm(*command.split())[0] == 0
    assert Path("../said.txt").read_text().split() == ["interview", *said]
    assert [row.split()[0] for row in Path("../new.tsv").read_text().splitlines()] == ["word", words[28]]
