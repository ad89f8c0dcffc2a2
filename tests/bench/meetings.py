"""The diarization error of plm, and of S4D, on recordings with known turns.

FOLDER holds NAME.opus and turns.rttm. Both systems are told where the speech is, and plm gets it as words
of a third of a second. `meetings_peer.py` runs in PYTHON, whose environment is made thus:

  pip install pyannote.metrics soundfile h5py six tqdm && pip install --no-deps s4d==0.2.6 sidekit==1.4.3.2

Example: tests/bench/run.sh meetings FOLDER PYTHON
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from plm import Document, Segment, Word, read_documents
from plm.annotations.files import render
from plm.audio.sound import Sound
from plm.speakers.labelling import with_speakers


def speech_of(reference):
    spans = []
    for turn in reference.in_time_order():
        if spans and turn.begin <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], turn.end)
        else:
            spans.append([turn.begin, turn.end])
    edges = (np.linspace(begin, end, max(round(3 * (end - begin)), 1) + 1).tolist() for begin, end in spans)
    words = (tuple(Word("a", *span) for span in pairwise(own)) for own in edges)
    return Document([Segment(own[0].begin, own[-1].end, "", own, checked=False) for own in words])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("python", metavar="PYTHON")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for reference in read_documents(args.folder / "turns.rttm"):
            audio, count = (
                args.folder / f"{reference.id}.opus",
                len({one.speaker for one in reference.segments}),
            )
            systems = {
                name: with_speakers(speech_of(reference), Sound.open(audio), speakers)
                for name, speakers in (("plm, auto", "auto"), ("plm, given", count), ("one speaker", 1))
            }
            for name, document in systems.items():
                with Path(scratch, f"{name}.rttm").open("a", encoding="utf-8") as file:
                    file.write(render(replace(document, id=reference.id), "rttm"))
        subprocess.run(
            [args.python, Path(__file__).with_name("meetings_peer.py"), args.folder, scratch], check=True
        )


if __name__ == "__main__":
    main()
