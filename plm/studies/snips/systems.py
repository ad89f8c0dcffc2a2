"""The tasks that pre-train the lattice LM, and that train and score each system of the tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from plm.files.edits import discard_checkpoint
from plm.files.lines import read_lines
from plm.intent.options import IntentOptions
from plm.intent.rows import read_examples
from plm.lattice.archive import read_lattices
from plm.lattice.build import sentence_lattice
from plm.lm.lattice.options import LatticeLmOptions
from plm.studies.snips.examples import Data
from plm.studies.snips.lattices import best_file, lattice_file
from plm.studies.snips.scores import SCORED, Splits, score
from plm.studies.snips.settings import SnipsStudy, with_seed
from plm.studies.snips.sources import corpus_file
from plm.studies.snips.svm import svm_run
from plm.studies.snips.text import SPLITS, SnipsTexts
from plm.studies.study_tasks import study_task
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts

if TYPE_CHECKING:
    from plm.intent.model import IntentModel
    from plm.intent.network import Embedder

Result = dict[str, Any]


class IntentSystem(NamedTuple):
    reads: Literal["manual", "best", "lattice"]
    stages: int  # of the LM's pre-training; 0 for no LM
    additions: bool = False  # to the published method


SYSTEMS = {
    "manual": IntentSystem("manual", 1),
    "best": IntentSystem("best", 0),
    "best_lm": IntentSystem("best", 1),
    "lattice": IntentSystem("lattice", 0),
    "stage1": IntentSystem("lattice", 1),
    "stage2": IntentSystem("lattice", 2),
    "plm": IntentSystem("lattice", 2, additions=True),
}


def system_tasks(study: SnipsStudy, text: SnipsTexts, exp: Path) -> Iterator[Task]:
    train, valid = lattice_file(exp, "train"), lattice_file(exp, "valid")
    for seed in study.seeds:
        options, first, second = with_seed(study.intent, seed).lm, _lm(exp, 1, seed), _lm(exp, 2, seed)
        assert options
        work = partial(_stage_1, text.plain, train, first, options)
        yield study_task(
            exp, f"lm/stage1/{seed}", work, [text.plain, train], [first], {"lm": options}, cost=30
        )
        work = partial(_stage_2, first, train, valid, second, options)
        yield study_task(
            exp, f"lm/stage2/{seed}", work, [first, train, valid], [second], {"lm": options}, cost=100
        )
    yield from _comparison_tasks(study, text, exp, 0)
    if study.few_labels:
        longer = replace(study, intent=replace(study.intent, epochs=None))
        yield from _comparison_tasks(longer, text, exp, study.few_labels)


def _lm(exp: Path, stage: int, seed: int) -> Path:
    return exp / "lm" / f"stage{stage}" / str(seed)


def _comparison_tasks(study: SnipsStudy, text: SnipsTexts, exp: Path, few: int) -> Iterator[Task]:
    """A system's result holds `runs`: for each seed, its score on valid and on test."""
    paths: dict[str, Callable[[str], Path]] = {
        "manual": text.transcripts,
        "best": partial(best_file, exp),
        "lattice": partial(lattice_file, exp),
    }
    data = {reads: Data({x: path(x) for x in SPLITS}, text.labels, few) for reads, path in paths.items()}
    group, models, drawn = ("few", "models/few", {"few": few}) if few else ("systems", "models", {})
    for seed in study.seeds:
        options = with_seed(study.intent, seed)
        for name, (reads, stages, additions) in SYSTEMS.items():
            lm, out = _lm(exp, stages, seed) if stages else None, exp / models / name / str(seed)
            own = replace(options, lm=None) if additions else _as_published(options)
            yield study_task(
                exp,
                f"{group}/{name}/{seed}",
                partial(_classify, data[reads], lm, out, own),
                [*data[reads].inputs, *filter(None, [lm])],
                [out],
                {"classifier": own, **drawn},
                cost=20 if few else 100 if reads == "lattice" else 40,
            )
    best, seeds = data["best"], study.seeds if few else study.seeds[:1]  # its seed only draws the few
    yield study_task(
        exp, f"{group}/svm", partial(_svm, best, seeds), best.inputs, (), {"seeds": seeds, **drawn}, cost=10
    )
    if study.bert:
        seeded = {str(seed): _as_published(with_seed(study.intent, seed)) for seed in study.seeds}
        work = partial(_bert, best, study.bert, list(seeded.values()))
        yield study_task(
            exp, f"{group}/bert", work, best.inputs, (), {"bert": study.bert, **seeded, **drawn}, cost=300
        )


def authors_tasks(study: SnipsStudy, corpus: Path, exp: Path) -> Iterator[Task]:
    if not study.authors.train:
        return
    files = {
        "train": [corpus_file(corpus, name) for name in study.authors.train],
        "test": [corpus_file(corpus, "lattice/test")],
        "test_best": [corpus_file(corpus, "asr_1best/test")],
    }
    for seed in study.seeds:
        options, out = with_seed(study.authors.intent, seed), exp / "models" / "authors" / str(seed)
        work, inputs = partial(_authors, files, out, options), [x for each in files.values() for x in each]
        yield study_task(exp, f"authors/model/{seed}", work, inputs, [out], {"intent": options}, cost=500)
    best = {split: [corpus_file(corpus, f"asr_1best/{split}")] for split in SCORED}
    best["train"] = [path for path in files["train"] if path.stem != "valid"]  # which chooses C
    inputs = [path for paths in best.values() for path in paths]
    yield study_task(exp, "authors/svm", partial(_authors_svm, best), inputs, cost=20)


def _as_published(options: IntentOptions) -> IntentOptions:
    return replace(options, lm=None, mishearing=False, counts=False)


def _checkpoint(out: Path) -> Path:
    return out.with_name(f".{out.name}.checkpoint")


def _scores(model: "IntentModel", splits: Splits) -> Result:
    return {
        split: score(examples, (each.label for each in model.predict(x.lattice for x in examples)))
        for split, examples in splits.items()
        if split != "train"
    }


def _stage_1(plain: Path, train: Path, out: Path, options: LatticeLmOptions) -> Result:
    from plm.lm.lattice.pretrain import new_lm, train_on_text

    sentences = [sentence_lattice(line.split()) for _, line in read_lines(plain)]
    lm = new_lm([*sentences, *dict(read_lattices(train)).values()], options)
    train_on_text(lm, sentences, options, checkpoint=_checkpoint(out))
    lm.save(out)
    discard_checkpoint(_checkpoint(out))
    return {}


def _stage_2(start: Path, train: Path, valid: Path, out: Path, options: LatticeLmOptions) -> Result:
    from plm.lm.lattice.model import LatticeLm
    from plm.lm.lattice.pretrain import train_on_lattices
    from plm.training.device import best_device

    lattices, held_out = ([lattice for _, lattice in read_lattices(path)] for path in (train, valid))
    lm = LatticeLm.load(start).to(best_device())
    before = lm.loss(held_out)
    train_on_lattices(lm, lattices, options, held_out=held_out, checkpoint=_checkpoint(out))
    lm.save(out)
    discard_checkpoint(_checkpoint(out))
    return {"before": before, "after": lm.loss(held_out)}


def _classify(data: Data, lm: Path | None, out: Path, options: IntentOptions) -> Result:
    from plm.lm.lattice.model import LatticeLm
    from plm.training.device import best_device

    frozen = LatticeLm.load(lm).to(best_device()) if lm else None
    model, run = _run(data, frozen, options, _checkpoint(out))
    model.save(out)
    discard_checkpoint(_checkpoint(out))
    return {"runs": [run]}


def _run(
    data: Data, lm: "Embedder | None", options: IntentOptions, checkpoint: Path | None = None
) -> tuple["IntentModel", Result]:
    """With few labels, valid's many must not help, so the last epoch is kept."""
    from plm.intent.train import train_classifier

    splits = data.read(options.seed)
    valid = () if data.few else splits["valid"]
    model = train_classifier(splits["train"], valid, lm, options, keep_last=not valid, checkpoint=checkpoint)
    return model, _scores(model, splits)


def _bert(data: Data, name: str, seeded: Sequence[IntentOptions]) -> Result:
    """One task for all seeds, since BERT's states are large to store."""
    from plm.studies.snips.bert import FrozenBert

    sentences = (words for path in data.files.values() for words in read_transcripts(path).values())
    bert = FrozenBert(name, sentences)
    return {"runs": [_run(data, bert, options)[1] for options in seeded]}


def _svm(data: Data, seeds: Sequence[int]) -> Result:
    return {"runs": [svm_run(data.read(seed)) for seed in seeds]}


def _authors(files: Mapping[str, Sequence[Path]], out: Path, options: IntentOptions) -> Result:
    from plm.intent.train import train_intents

    splits = {split: read_examples(paths) for split, paths in files.items()}
    return {"runs": [_scores(train_intents(splits["train"], out, options=options), splits)]}


def _authors_svm(files: Mapping[str, Sequence[Path]]) -> Result:
    return {"runs": [svm_run({split: read_examples(paths) for split, paths in files.items()})]}
