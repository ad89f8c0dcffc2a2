"""plm's own aligner: a small model of romanised letters, and the alignment of all the speech with it.

It has no encoder, so it hears an hour in seconds, and only the final segments are ever encoded.
"""

import logging
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from plm.acoustic.loading import open_acoustic
from plm.acoustic.options import CUTS, AcousticOptions, acoustic_options
from plm.aligning.batch import Aligned, write_results
from plm.aligning.options import AlignOptions
from plm.aligning.spellings import TokenSpeller
from plm.corpora.corpus import Record
from plm.corpora.listing import DROPPED
from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.progress import Progress
from plm.recipe.experiment import Experiment
from plm.recipe.untimed.files import BIBLE_FOLDER, read_alignment
from plm.recipe.untimed.options import AligningOptions
from plm.recipe.untimed.plan import Plan, Source, corpus_of, seconds_of
from plm.recipe.untimed.settling import Edges
from plm.recipe.untimed.weak_models import EagerModel
from plm.tasks.digests import digest_of
from plm.tasks.stamps import CACHE, Stamps, note, note_continued
from plm.tasks.task import task_cores
from plm.tasks.torchrun import share_of_cores
from plm.text.symbols import BOUNDARY
from plm.text.tokens import BLANK, Tokens

log = logging.getLogger(__name__)

ALIGNER = "aligned/aligner"  # the task that trains it

_TOKENS = Tokens.from_symbols([BLANK, BOUNDARY, *ascii_lowercase])
_DEV_EVERY = 20  # utterances; those held out only show how training goes
_POOR_SHARE = 0.5  # of the audio: to keep less is worth a warning

# A model of a few minutes doubts most true verses by more than the usual limit, and wrong ones by far more.
# So lenient a limit would pass half a verse that is matched to an introduction, and torn ones are dropped.
_OPTIONS = AlignOptions(max_doubt=60.0, torn_sentence=60.0)
_BLANK_PENALTY = 1.5


def known_speech(exp: Experiment, plan: Plan) -> list[Path]:
    """List the corpora that the aligner learns from."""
    files = exp.aligned
    return [files.first] * plan.needs_pretrained + [files.transcribed] * files.transcribed.exists()


def _spelt(exp: Experiment, plan: Plan) -> tuple[list[Record], list[Record], Lexicon]:
    """Return the recordings, the utterances whose every word has letters, and those letters."""
    corpora = [read_alignment(folder) for folder in known_speech(exp, plan)]
    records = [record for corpus in corpora for record in corpus.supervisions.values()]
    spell = TokenSpeller(_TOKENS, {}, exp.aligned.orthography.read())
    spellings = spell({word for record in records for word in record["text"].split()})
    lexicon: Lexicon = {
        word: [tuple(_TOKENS.symbols[token] for *_, token in spelling)]
        for word, spelling in spellings.items()
        if spelling
    }
    usable = [record for record in records if all(word in lexicon for word in record["text"].split())]
    return [one for corpus in corpora for one in corpus.recordings.values()], usable, lexicon


def make_features(exp: Experiment, plan: Plan) -> None:
    import torch
    from lhotse import RecordingSet, SupervisionSet

    from plm.acoustic.features import compute_features

    torch.set_num_threads(1)  # the jobs are threads already
    recordings, records, _ = _spelt(exp, plan)
    if not records:
        raise InputError("every utterance holds digits, so no aligner can be trained; spell them out")
    dev = records[::_DEV_EVERY]
    train = [one for at, one in enumerate(records) if at % _DEV_EVERY] if len(dev) > 1 else records
    options = replace(exp.recipe.features, speeds=(1.0,))
    for split, own in (("train", train), ("dev", dev)):
        # Lhotse empties the records that it reads.
        manifests = RecordingSet.from_dicts(deepcopy(recordings)), SupervisionSet.from_dicts(deepcopy(own))
        compute_features(*manifests, exp.aligned.features / split, options, task_cores())


def aligner_options(options: AligningOptions) -> AcousticOptions:
    return acoustic_options("demo", hours=options.hours)


def train_aligner(exp: Experiment, plan: Plan) -> None:
    """A run that goes on from the last keeps its aligner, and so its cuts, until the speech has doubled."""
    import torch

    from plm.acoustic.training import train_acoustic_model

    seconds = sum(one["duration"] for one in _spelt(exp, plan)[1])
    before = Stamps(exp.folder / CACHE).notes(ALIGNER).get("trained")
    trained = {"seconds": seconds, "options": digest_of([exp.recipe.features, exp.recipe.aligning.hours])}
    is_alike = before and before["options"] == trained["options"] and seconds <= 2 * before["seconds"]
    if exp.continues and is_alike and exp.aligned.model.exists():
        note_continued()
        note(trained=before)
        return
    note(trained=trained)
    torch.set_num_threads(share_of_cores(task_cores()))
    train, dev = (exp.aligned.features / split / CUTS for split in ("train", "dev"))
    options = aligner_options(exp.recipe.aligning)
    train_acoustic_model(train, dev, _spelt(exp, plan)[2], _TOKENS, exp.aligned.model, options)


def align_source(exp: Experiment, source: Source) -> None:
    import torch

    from plm.recipe.untimed.checking import CheckingAligner, Fit

    torch.set_num_threads(task_cores())
    out, seconds, progress = exp.aligned.corpus(source.name), seconds_of(source.jobs), Progress(log)
    acoustic = EagerModel(open_acoustic(exp.aligned.model), _BLANK_PENALTY)
    aligner = CheckingAligner(acoustic, normaliser=exp.aligned.orthography.read(), options=_OPTIONS)
    earlier = Edges.of_alignment(out)

    def results() -> Iterator[Aligned]:
        heard, fit = 0.0, Fit()
        for job in source.jobs:
            result, own = aligner.align_checked(job)
            fit += own
            result["kept"] = list(map(earlier.settle, result["kept"]))
            yield result
            heard += seconds_of([job])
            progress("aligned %.1f hours", heard / 3600, done=heard / seconds)
        if fit.is_wrong and source.name == BIBLE_FOLDER:  # a corpus may do without its long recordings
            raise InputError(
                f"{source.path}: the text fits the audio no better than its words in reverse order, so it "
                "may be of another book or language; give the text that was read"
            )

    outcome = write_results(corpus_of(source.path, source.jobs), results(), out, (), [])
    for fault in outcome.faults:
        log.warning("left out %s", fault)
    for line in outcome.describe():
        log.info("%s: %s", source.path, line)
    if (
        share := sum(one["duration"] for one in outcome.corpus.supervisions.values()) / seconds
    ) < _POOR_SHARE:
        log.warning(
            "%s: only %.0f%% of the audio is kept, and %s says why. If the text is what was read, raise "
            "aligning.minutes and aligning.hours, or set aligning.model to one that knows more languages",
            *(source.path, 100 * share, out / DROPPED),
        )
