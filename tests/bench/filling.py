"""Fill a split's own segments in ELAN and Praat files, and compare with decoding the cut utterances.

tests/bench/run.sh filling MODEL DATA_FOLDER POSTERIORS.npz [RECORDINGS]
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from plm import Document, Segment, Transcriber, fill_file, write_document
from plm.acoustic.posteriors import read_posteriors
from plm.annotations.textgrid import NO_TEXT
from plm.scoring.alignment import edit_errors


def records(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def main(model, data, posteriors, count="3"):
    transcriber, cut = Transcriber(model), read_posteriors(posteriors)
    recordings, supervisions = (records(Path(data, f"{n}.jsonl.gz")) for n in ("recordings", "supervisions"))
    totals, words, utterances = {"cut": 0, "eaf": 0, "TextGrid": 0}, 0, 0
    for recording in recordings[:: max(len(recordings) // int(count), 1)][: int(count)]:
        own = [one for one in supervisions if one["recording_id"] == recording["id"]]
        audio = recording["sources"][0]["source"]
        blanks = [Segment(one["start"], one["start"] + one["duration"], tier="tx") for one in own]
        found = {"cut": [transcriber.decoder(cut[one["id"]]).text.split() for one in own]}
        for suffix in ("eaf", "TextGrid"):
            with tempfile.TemporaryDirectory() as folder:
                write_document(Document(blanks), path := Path(folder, f"{Path(audio).stem}.{suffix}"))
                path.write_text(path.read_text(encoding="utf-8").replace(NO_TEXT, ""), encoding="utf-8")
                drafts = {round(one.begin, 3): one for one in fill_file(transcriber, path, "tx", audio=audio)}
            filled = (drafts.pop(round(one.begin, 3), one) for one in blanks)
            found[suffix] = [[word.word for word in one.words] for one in filled]
            totals[suffix] += sum(len(one.words) for one in drafts.values())  # in the gaps
        references = [one["text"].split() for one in own]
        words, utterances = words + sum(map(len, references)), utterances + len(own)
        for name, texts in found.items():
            totals[name] += sum(map(edit_errors, references, texts))
    print(f"{utterances} utterances, {words} words")
    for name, total in totals.items():
        print(f"{name}\tWER {100 * total / words:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
