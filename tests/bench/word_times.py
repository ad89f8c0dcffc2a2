"""How near the word edges of `plm align` are to known ones, and how many words it loses.

DATA is a Kaldi directory with a `words.ctm` whose times count from each utterance's start. Each utterance is
aligned alone, and then each whole recording with the text of all its utterances.

Example: tests/bench/run.sh word_times DATA --model exp/griko/model
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from plm import Aligner
from plm.aligning.inputs import audio_path
from plm.audio.sound import Sound
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus


def read_times(path):
    words = defaultdict(list)
    for key, _, begin, duration, word, *_ in map(str.split, path.read_text(encoding="utf-8").splitlines()):
        words[key].append((word, float(begin), float(begin) + float(duration)))
    return words


def edge_errors(alignment, reference):
    """Yield the errors of each word's begin and end, which are NaN if it has no times."""
    reference = iter(reference)
    for utterance in alignment.utterances:
        found = list(utterance.words)
        for word in utterance.text.split():
            _, begin, end = next(reference)
            if found and found[0].word == word:
                timed = found.pop(0)
                yield timed.begin - begin, timed.end - end
            else:
                yield np.nan, np.nan
    assert next(reference, None) is None, "the normalised text has other words than the reference"


def describe(errors):
    errors = np.array(errors)
    lost = np.isnan(errors[:, 0])
    near = (100 * np.mean(abs(errors[~lost]).round(3) <= limit) for limit in (0.05, 0.1))
    return (
        "{} words, {:.1f}% lost; of the others' edges, {:.1f}% within 50 ms and {:.1f}% within 100 ms".format(
            len(errors), 100 * lost.mean(), *near
        )
    )


def measure(aligner, data):
    corpus, times = read_corpus(data, ReadOptions()), read_times(data / "words.ctm")
    recordings, rate = defaultdict(list), aligner.acoustic.sample_rate
    for record in sorted(corpus.supervisions.values(), key=lambda record: record["start"]):
        recordings[audio_path(corpus, record)].append(record)
    alone, whole = [], []
    for path, records in recordings.items():
        samples = np.concatenate(list(Sound.open(path).stream(rate)))
        sentences, reference = [], []
        for record in records:
            start, words = record["start"], times[record["id"]]
            sentences.append(" ".join(word for word, _, _ in words))
            reference += [(word, start + begin, start + end) for word, begin, end in words]
            own = samples[round(start * rate) : round((start + record["duration"]) * rate)]
            alone += edge_errors(aligner(own, sentences[-1:], rate), words)
        whole += edge_errors(aligner(samples, sentences, rate), reference)
    print("utterances:", describe(alone))
    print("recordings:", describe(whole))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--lexicon")
    args = parser.parse_args()
    aligner, started = Aligner(args.model, lexicon=args.lexicon), time.process_time()
    measure(aligner, args.data)
    print(f"{time.process_time() - started:.0f} CPU seconds")


if __name__ == "__main__":
    main()
