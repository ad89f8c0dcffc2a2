"""How well drafts get an experiment's capitals and punctuation, beside a rule of pauses.

python -m tests.bench.writing EXP [--ctm FOLDER]

Each held-out session is joined from its utterances, with gaps of 0.2 to 1 s, and cut at pauses of 0.7 s.
The words are those of the experiment's best system, or of dev.ctm and test.ctm in FOLDER.
"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

from plm.annotations.document import Document, Segment
from plm.annotations.files import read_documents
from plm.corpora.texts import read_raw_sentences
from plm.lattice.archive import read_lattices
from plm.options import from_table
from plm.pipeline.settings import Settings
from plm.pipeline.transcript import Transcript
from plm.recipe.stages.data import read_records
from plm.recipe.writing import as_written, documents_of
from plm.scoring.alignment import align
from plm.text.normalise import Normaliser
from plm.writing.learning import learn_style
from plm.writing.lines import Cutter
from plm.writing.marks import Break, read_marks
from plm.writing.writer import Writer

PAUSES = (0.06, 0.1, 0.14, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)


def timed_words(args, split):
    if args.ctm:
        return {one.id: one.words for one in read_documents(args.ctm / f"{split}.ctm")}
    folder = args.exp / "decode" / args.system
    settings = Settings.read(folder / "settings.json")
    return {key: Transcript(one, settings).words for key, one in read_lattices(folder / f"{split}.lattices")}


def scenes(records, words):
    """Return each session's utterances in a fixed random order, with their true texts and the heard words."""
    sessions, draw = defaultdict(list), random.Random(0)
    for record in records:
        if words.get(record["id"]):
            sessions[record["id"].partition("-")[0]].append(record)
    for lines in sessions.values():
        draw.shuffle(lines)
        reached, scene = 0.0, []
        for one in lines:
            own = Segment(0, one["duration"], as_written(one), tuple(words[one["id"]]), checked=False)
            scene.append(replace(own, speaker=one.get("speaker", "")).shifted(reached))
            reached += one["duration"] + draw.uniform(0.2, 1.0)
        yield scene


def cut_at_pauses(scene, *, knows_speakers):
    runs = []
    for segment in scene:
        speaker = segment.speaker if knows_speakers else ""
        for word in segment.words:
            if not runs or runs[-1][0] != speaker or word.begin - runs[-1][1][-1].end >= 0.7:
                runs.append((speaker, []))
            runs[-1][1].append(word)
    return [Segment(w[0].begin, w[-1].end, "", tuple(w), speaker, checked=False) for speaker, w in runs]


def by_pauses(scene, comma, stop):
    words, text, is_first = [word for one in scene for word in one.words], [], True
    for word, following in pairwise([*words, None]):
        pause = following.begin - word.end if following else stop
        mark = "." if pause >= stop else "," if pause >= comma else ""
        text.append((word.word.capitalize() if is_first else word.word) + mark)
        is_first = mark == "."
    return [" ".join(text)]


def measure(truths, drafts, cut):
    """Marks on inserted and deleted words count as errors. The rest is of the words that were recognised."""
    count = Counter()
    for sides in zip(truths, drafts, strict=True):
        true, draft = (read_marks([*map(cut, side)], cut.normaliser) for side in sides)
        rows = [iter(zip(one.forms, one.edges, one.marks, one.breaks, strict=True)) for one in (true, draft)]
        for pair in align(true.words, draft.words):
            a, b = (next(row) if word else ("", "", "", None) for word, row in zip(pair, rows, strict=True))
            for name, said, found in (
                ("end", a[3] == Break.SENTENCE, b[3] == Break.SENTENCE),
                ("comma", a[2] == ",", b[2] == ","),
                ("capital", a[0] != a[0].lower(), b[0] != b[0].lower()),
            ):
                count[name] += said + found
                count[name, "right"] += 2 * (said and found)
            if pair[0] == pair[1]:
                count.update({"case": 1, ("case", "right"): a[0] == b[0]})
                count.update({"whole": 1, ("whole", "right"): a[:3] == b[:3]})
    names = "end", "comma", "capital", "case", "whole"
    return [100 * count[name, "right"] / max(count[name], 1) for name in names]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path)
    parser.add_argument("--system", default="transcripts/fused", help="a folder in EXP/decode")
    parser.add_argument("--ctm", type=Path)
    parser.add_argument("--text", action="append", default=[], help="a Bible or text, as written")
    args = parser.parse_args()
    table = json.loads((args.exp / "data/orthography.json").read_text(encoding="utf-8"))
    normaliser = from_table(Normaliser, table["orthography"])
    cut = Cutter(normaliser)
    records = {
        s: read_records(args.exp / f"data/{s}/supervisions.jsonl.gz") for s in ("train", "dev", "test")
    }
    held = {split: list(scenes(records[split], timed_words(args, split))) for split in ("dev", "test")}
    truths = {split: [[one.text for one in scene] for scene in held[split]] for split in held}

    started = time.process_time()
    texts = [map(cut, read_raw_sentences(path)) for path in args.text]
    heard = [one for scene in held["dev"] for one in scene]
    style = learn_style(documents_of(records["train"]), normaliser, texts, heard)
    print(f"learnt in {time.process_time() - started:.1f} s")

    def ruled(split, pauses):
        return measure(truths[split], [by_pauses(scene, *pauses) for scene in held[split]], cut)

    pauses = max(
        (pair for pair in product(PAUSES, PAUSES) if pair[0] <= pair[1]),
        key=lambda pair: sum(ruled("dev", pair)[:2]),
    )
    shared = style.shareable(set(style.common) | {word for one in style.cases.counts[:1] for word in one})
    print("| Split | System | Sentence-end F1 | Comma F1 | Capitals F1 | Right case | Right with marks |")
    for split in held:
        rows = {f"Pauses of {pauses[0]} and {pauses[1]} s": ruled(split, pauses)}
        for name, own, speakers, hers in (
            ("Style", style, False, False),
            ("Style, shared", shared, False, False),
            ("Style, speakers known", style, True, False),
            ("Style, her segments", style, True, True),
        ):
            write = Writer(own, normaliser)
            inputs = (one if hers else cut_at_pauses(one, knows_speakers=speakers) for one in held[split])
            drafts = [[s.text for s in write(Document(one), her_segments=hers).segments] for one in inputs]
            rows[name] = measure(truths[split], drafts, cut)
            if name == "Style":
                sample = " | ".join(drafts[-1])[:400]
        for name, row in rows.items():
            print(f"| {split} | {name} | {' | '.join(f'{value:.1f}' for value in row)} |")
        print(sample)


if __name__ == "__main__":
    main()
