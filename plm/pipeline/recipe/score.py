"""Stage 8: icefall's result files, RESULTS.md and the model folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from plm.corpora.prepare import SPLITS
from plm.files.atomic import atomic_folder, atomic_write
from plm.files.lines import read_text
from plm.lexicon.entries import read_lexicon
from plm.pipeline.recipe.cache import Unit
from plm.pipeline.recipe.data import read_records
from plm.pipeline.recipe.experiment import HELD_OUT, Experiment
from plm.pipeline.recipe.export import export_unit
from plm.pipeline.recipe.lexicon import pronunciations
from plm.pipeline.recipe.results import Row, Sizes, TextSize, results_page
from plm.pipeline.recipe.systems import TIMING, System, first_passes, second_passes
from plm.scoring.bootstrap import rate_interval
from plm.scoring.icefall import write_results, write_summary
from plm.scoring.rates import phone_errors, unseen_recall, utterance_errors, word_errors
from plm.text.transcripts import read_transcripts

_SUMMARY = "wer-summary-test.txt"


def units(exp: Experiment) -> Iterator[Unit]:
    systems = [*first_passes(exp), *(first_passes(exp.letters) if exp.letters else ()), *second_passes(exp)]
    systems.sort(key=lambda one: exp.lm_texts.index(one.text))
    references = [exp.reference(split) for split in HELD_OUT]
    for label in dict.fromkeys(system.label for system in systems):
        group = [system for system in systems if system.label == label]
        yield Unit(
            f"score/{label}",
            partial(_write_icefall_files, exp, group),
            [*references, *(system.hypotheses(split) for system in group for split in HELD_OUT)],
            [exp.folder / label],
            {"texts": [system.text for system in group]},
            ["plm.scoring.icefall"],
        )
    inputs = [*references, exp.lexicon, exp.reference_lexicon("test"), exp.acoustic_summary]
    inputs += [*map(exp.text, exp.lm_texts), *(exp.manifests(split)[1] for split in SPLITS)]
    inputs += [path for one in systems for path in (one.timing, *map(one.hypotheses, HELD_OUT))]
    yield Unit(
        "score/table",
        partial(_write_page, exp, systems),
        inputs,
        [exp.results],
        {"rows": [(one.text, one.label) for one in systems], "title": exp.name, "notes": _notes(exp)},
        [__name__, "plm.pipeline.recipe.results"],
    )
    yield export_unit(exp)


def _write_icefall_files(exp: Experiment, systems: Sequence[System]) -> None:
    with atomic_folder(exp.folder / systems[0].label, marker=_SUMMARY) as folder:
        for split in HELD_OUT:
            references, errors = read_transcripts(exp.reference(split)), {}
            for system in systems:
                hypotheses = read_transcripts(system.hypotheses(split))
                errors[system.text] = write_results(folder, f"{split}-{system.text}", references, hypotheses)
            write_summary(folder, split, errors)


def _notes(exp: Experiment) -> list[str]:
    given = exp.recipe.acoustic_model
    reused = given and f"The acoustic model was not trained in this run: it is the folder `{given.name}`."
    return [note for note in (exp.recipe.description, exp.bible_notice, exp.k2_notice, reused) if note]


def _write_page(exp: Experiment, systems: Sequence[System]) -> None:
    dev, test = (read_transcripts(exp.reference(split)) for split in HELD_OUT)
    spoken = [word for words in test.values() for word in words]
    outputs = [read_transcripts(system.hypotheses("test")) for system in systems]
    heard = {word for output in outputs for words in output.values() for word in words}
    lexicon = read_lexicon(exp.lexicon)
    known = read_lexicon(exp.reference_lexicon("test")) | lexicon
    known |= pronunciations(exp, heard - known.keys())

    texts, vocabularies = {}, {}
    for text in exp.lm_texts:
        words = read_text(exp.text(text)).split()
        seen = vocabularies[text] = set(words)
        texts[text] = TextSize(len(words), len(seen), sum(word not in seen for word in spoken) / len(spoken))

    rows = [
        Row(
            system.text,
            system.label,
            dev=word_errors(dev, read_transcripts(system.hypotheses("dev"))).rate,
            test=rate_interval(utterance_errors(test, output)),
            phones=phone_errors(test, output, lambda word: known[word][0] if word in known else word).rate,
            unseen=unseen_recall(test, output, vocabularies[system.text]).rate,
            speed=_speed(system),
        )
        for system, output in zip(systems, outputs, strict=True)
    ]
    sizes = Sizes(
        splits={split: read_records(exp.manifests(split)[1]) for split in SPLITS},
        texts=texts,
        lexicon_words=len(lexicon),
        outside_lexicon=sum(word not in lexicon for word in spoken) / len(spoken),
        acoustic_model=read_text(exp.acoustic_summary),
        jobs=sorted({TIMING.read(one.timing)["jobs"] for one in systems if not one.rescored}),
    )
    with atomic_write(exp.results) as file:
        file.write(results_page(exp.name, _notes(exp), rows, sizes))


def _speed(system: System) -> float:
    first = TIMING.read(replace(system, rescored=False).timing)
    seconds = first["seconds"] + (TIMING.read(system.timing)["seconds"] if system.rescored else 0)
    return first["audio_seconds"] / max(seconds, 1e-9)
