"""Training from chapters with no times, beside training on the same speech with its true segments.

DATA has the Kaldi directories `train`, `dev` and `test`. The utterances of `train` become the verses of
an audio Bible. Each chapter opens with music and with an utterance of `dev` that its text lacks, and its text
has one verse that is not read. Both runs hold out their own dev and test, and are scored on DATA/test.

Example: tests/bench/run.sh audio_bible DATA work --lang swa --music FOLDER --set acoustic.preset=auto
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from plm import Transcriber
from plm.audio.files import is_audio
from plm.audio.sound import Sound
from plm.corpora.channels import recording_sound
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.files.lines import read_lines
from plm.scoring.rates import word_errors

RATE = 16000
CHAPTER_SECONDS, MUSIC_SECONDS = 200, 6


def utterances(folder):
    """Yield the samples and the text of each, with its punctuation if there is a `text.raw`."""
    corpus, raw = read_corpus(folder, ReadOptions()), folder / "text.raw"
    written = dict(line.split(maxsplit=1) for _, line in read_lines(raw)) if raw.exists() else {}
    for key, one in corpus.supervisions.items():
        sound = recording_sound(corpus.recordings[one["recording_id"]])
        yield sound.stretch(one["start"], one["start"] + one["duration"], RATE), written.get(key, one["text"])


def make_bible(verses, strays, music, out):
    """Write `chapters/`, `bible.usfm` and `truth.json`, which has the times of each verse that is read."""
    (out / "chapters").mkdir(parents=True)
    rng, usfm, truth, verses = random.Random(0), ["\\id PSA"], {}, list(verses)[::-1]
    chapter = 0
    while verses:
        chapter += 1
        (introduction, _), (_, unread) = rng.sample(strays, 2)
        tune = [Sound.open(rng.choice(music)).stretch(10, 10 + MUSIC_SECONDS, RATE)] if music else []
        parts, texts, unread_at = [*tune, introduction], [], rng.randrange(6)
        while verses and (begin := sum(map(len, parts)) / RATE) < CHAPTER_SECONDS:
            texts += [unread] * (len(texts) == unread_at)
            samples, text = verses.pop()
            parts.append(samples)
            texts.append(text)
            truth[f"PSA {chapter}:{len(texts)}"] = begin, begin + len(samples) / RATE
        soundfile.write(out / "chapters" / f"PSA_{chapter:03}.flac", np.concatenate(parts + tune), RATE)
        usfm += [f"\\c {chapter}", *(f"\\v {number} {text}" for number, text in enumerate(texts, 1))]
    (out / "bible.usfm").write_text("\n".join(usfm) + "\n", encoding="utf-8")
    (out / "truth.json").write_text(json.dumps(truth), encoding="utf-8")


def describe_alignment(records, truth):
    """An utterance is misplaced if its verse was not read, or a word lies over 0.25 s outside that verse."""
    misplaced = 0
    for record in records:
        begin, end = truth.get(record["custom"]["verse"], (0, 0))
        words = record["alignment"]["word"]
        misplaced += words[0][1] < begin - 0.25 or words[-1][1] + words[-1][2] > end + 0.25
    verses = len({record["custom"]["verse"] for record in records} & truth.keys())
    words = sum(len(record["text"].split()) for record in records)
    return f"{words} words from {verses} of {len(truth)} verses; {misplaced} of {len(records)} misplaced"


def error_rate(model, test):
    transcriber = Transcriber(model)
    references = {str(n): transcriber.model.normaliser(text) for n, (_, text) in enumerate(test)}
    heard = {str(n): transcriber(samples, RATE).text.split() for n, (samples, _) in enumerate(test)}
    return word_errors(references, heard).rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--lang", required=True)
    parser.add_argument("--music", type=Path, help="a folder of tunes")
    args, for_training = parser.parse_known_args()
    data, work = args.data.resolve(), args.work
    if not (work / "truth.json").exists():
        music = sorted(filter(is_audio, args.music.iterdir())) if args.music else []
        make_bible(utterances(data / "train"), list(utterances(data / "dev")), music, work)
    sources = {
        "chapters": 'audio_bible = "chapters"\nbible = "bible.usfm"',
        "true": f'corpus_dir = "{(data / "train").as_posix()}"',
    }
    rates, test = {}, list(utterances(data / "test"))
    for name, source in sources.items():
        (work / f"{name}.toml").write_text(f'{source}\n[language]\nlang = "{args.lang}"\n', encoding="utf-8")
        subprocess.run(
            [sys.executable, "-m", "plm", "train", work / f"{name}.toml", *for_training], check=True
        )
        rates[name] = error_rate(work / f"exp-{name}" / "model", test)
    truth = json.loads((work / "truth.json").read_bytes())
    for name in ("first", "bible"):
        lines = read_lines(work / "exp-chapters" / "aligned" / name / "supervisions.jsonl.gz")
        records = [json.loads(line) for _, line in lines]
        print(f"aligned/{name}: {describe_alignment(records, truth)}")
    print(f"test WER: {rates['chapters']:.1f} from chapters, {rates['true']:.1f} with the true segments")
    print(f"ratio: {rates['chapters'] / rates['true']:.2f}")


if __name__ == "__main__":
    main()
