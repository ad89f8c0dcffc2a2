"""How much of the gap to full transcripts self-training closes, on Mboshi.

CORPUS has Kaldi folders `train` and `test`. Some minutes of train keep their transcripts, and plm draws its
dev set from those. The rest of train is the untranscribed audio. Every model is scored on the whole of test.
A run that is stopped resumes.

Example: python -m tests.bench.self_training CORPUS exp/self-training --set acoustic.preset=pretrained
"""

import argparse
import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from shutil import copytree

from plm.files.atomic import link_or_copy
from plm.files.lines import read_json
from plm.options import parse_change
from plm.recipe import rounds, schedule
from plm.recipe.learning import cuts_of
from plm.recipe.pseudo_labels import read_labels
from plm.recipe.settings import read_recipe
from plm.recipe.stages.data import read_records
from plm.recipe.stages.export import best_system
from plm.recipe.train import model_experiment, train
from plm.scoring.bootstrap import difference_interval, rate_interval
from plm.scoring.rates import spelt, utterance_errors
from plm.tasks.cores import usable_cores
from plm.text.transcripts import read_transcripts

SETTINGS = """
corpus_dir = "{corpus}"
learn_held_out = false

[language]
lang = "mdw"

[lexicon]
method = "letters"

[acoustic]
preset = "auto"

[report]
audio = false
"""


def table(path):
    return dict(line.split(maxsplit=1) for line in path.read_text(encoding="utf-8").splitlines())


def write_kaldi(source, keys, out, names=("segments", "text", "utt2spk")):
    out.mkdir(parents=True, exist_ok=True)
    tables = {name: {key: row for key, row in table(source / name).items() if key in keys} for name in names}
    used = {row.split()[0] for row in tables["segments"].values()}
    audio = table(source / "wav.scp")
    tables["wav.scp"] = {key: source.parent / audio[key] for key in sorted(used)}
    for name, rows in tables.items():
        (out / name).write_text("".join(f"{key} {row}\n" for key, row in rows.items()), encoding="utf-8")


def take(seconds, minutes):
    """Remove about this many minutes of utterances from `seconds`, and return their ids."""
    keys, left = set(), 60 * minutes
    for key in sorted(seconds, key=lambda key: hashlib.sha256(key.encode()).digest()):
        if left > 0:
            keys.add(key)
            left -= seconds.pop(key)
    return keys


def errors(exp):
    sides = [*map(read_transcripts, (exp.reference("test"), best_system(exp).hypotheses("test")))]
    return {"WER": utterance_errors(*sides), "CER": utterance_errors(*map(spelt, sides))}


def hours_heard(exp):
    """Estimate how much audio the teacher and all its students trained on, repeats included."""
    own, total = sum(cut["duration"] for cut in read_records(cuts_of(exp, "train"))), 0
    for one in (rounds.Round(exp, number) for number in range(len(schedule.ROUNDS) + 1)):
        if one.has_model():
            new = read_labels(one.labels)[1] if one.number else 0
            epochs = len(read_json(one.acoustic / "model.json")["training"]["history"])
            total += epochs * max(own + new, new / (1 - one.plan.lesson.transcribed))
    return total / 3600


def show(interval):
    return "{:.1f} ({:.1f} to {:.1f})".format(*interval)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=lambda name: Path(name).resolve())
    parser.add_argument("out", type=lambda name: Path(name).resolve())
    parser.add_argument("--minutes", type=float, default=10, help="that keep their transcripts")
    parser.add_argument("--rest", type=float, default=10**6, help="the most minutes that do not")
    parser.add_argument("--nj", type=int, default=usable_cores())
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    source, out, found = args.corpus / "train", args.out, {}

    def run(name, corpus, folder, *changes):
        (settings := out / f"{corpus}.toml").write_text(SETTINGS.format(corpus=corpus), encoding="utf-8")
        recipe = read_recipe(settings, [*map(parse_change, (*args.set, *changes))])
        train(exp := model_experiment(settings, recipe, out / folder, args.nj))
        found[name] = errors(exp)
        print(name, *(f"{kind} {show(rate_interval(one))}" for kind, one in found[name].items()), flush=True)
        return exp

    def lend_frames(exp, folder):
        """Spare another experiment the encoding, which is most of the work."""
        if exp.frames.is_dir() and not (out / folder).exists():
            (out / folder / ".cache/stamps").mkdir(parents=True)
            copytree(exp.frames, out / folder / exp.frames.name, copy_function=link_or_copy)

    spans = {key: row.split() for key, row in table(source / "segments").items()}
    seconds = {key: float(end) - float(start) for key, (_, start, end) in spans.items()}
    little, rest = take(seconds, args.minutes), take(seconds, args.rest)
    write_kaldi(source, little, out / "little/train")
    write_kaldi(source, rest, out / "rest", names=["segments"])
    for corpus in ("little", "all"):
        write_kaldi(args.corpus / "test", table(args.corpus / "test/text"), out / corpus / "test")

    student = run(
        "self-trained", "little", "self-trained", f"untranscribed={json.dumps([str(out / 'rest')])}"
    )
    lend_frames(student, "teacher")
    teacher = run("teacher", "little", "teacher", f"acoustic_model={student.first_acoustic}")
    lend_frames(student, "control")
    length = f"hours={hours_heard(student)}", "max_epochs=100000", "patience=0"
    run("control", "little", "control", *(f"acoustic.{change}" for change in length))
    dev = read_transcripts(teacher.reference("dev")).keys()
    write_kaldi(source, dev, out / "all/dev")
    write_kaldi(source, (little | rest) - dev, out / "all/train")
    lend_frames(student, "all-transcripts")
    full = run("all transcripts", "all", "all-transcripts")
    lend_frames(student, "little-lm")
    run("all transcripts, the little LM", "little", "little-lm", f"acoustic_model={full.acoustic_model}")

    print(rounds.describe(student))
    for kind in ("WER", "CER"):
        for name, one in found.items():
            print(f"{kind} {name:<32}{show(rate_interval(one[kind]))}")
        gain = difference_interval(found["control"][kind], found["self-trained"][kind])
        print(f"{kind} gain over the control: {show(gain)}")
        for name in [*found][-2:]:
            gap = difference_interval(found["control"][kind], found[name][kind]).value
            with suppress(ZeroDivisionError):
                print(f"{kind} share closed of the gap to {name}: {gain.value / gap:.0%}")


if __name__ == "__main__":
    main()
