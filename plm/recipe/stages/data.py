"""Stage 1: manifests and references, features, and the normalised LM texts."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from plm.acoustic.options import FeatureOptions
from plm.corpora.annotated_texts import annotated_files
from plm.corpora.corpus import Corpus, Record
from plm.corpora.corrections import files_beside, files_within
from plm.corpora.identity import Utterance
from plm.corpora.manifests import write_manifests
from plm.corpora.measurements import Measurements
from plm.corpora.prepare import SPLITS, split_corpus
from plm.corpora.split_ledger import SplitLedger
from plm.corpora.texts import read_sentences, write_sentences
from plm.errors import InputError
from plm.files.edits import current_redo
from plm.files.lines import read_lines
from plm.recipe.experiment import HELD_OUT, QUOTE_WORDS, UNTRANSCRIBED, Experiment
from plm.recipe.last_run import LastRun
from plm.recipe.settings import LITTLE, TRANSCRIPTS
from plm.recipe.speech_digest import write_speech_digest
from plm.recipe.untimed import tasks as untimed
from plm.recipe.working_out import Found, work_out_orthography
from plm.tasks.code import code_digest
from plm.tasks.digests import Memo, digest_of
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task, task_cores
from plm.text.conventions import fit_to_transcripts
from plm.text.normalise import Normaliser
from plm.text.transcripts import read_transcripts, write_transcripts

log = logging.getLogger(__name__)


def tasks(exp: Experiment) -> Iterator[Task]:
    recipe, orthography = exp.recipe, exp.orthography_inputs
    if untimed.awaits_aligning(exp):
        return
    yield from untimed.tasks(exp)
    yield manifests_task(exp)
    if recipe.little_text:
        make = partial(_make_little_text, exp.text(TRANSCRIPTS), exp.text(LITTLE), recipe.little_text)
        yield Task(
            f"text/{LITTLE}",
            make,
            [exp.text(TRANSCRIPTS)],
            [exp.text(LITTLE)],
            {"share": recipe.little_text},
            kept_on_upgrade=True,
        )
    for name, source in exp.text_sources.items():
        make = partial(_make_text, exp, name)
        inputs, options = [source, *orthography], {"language": recipe.language, **exp.column_options}
        inputs += _read_from_texts(exp, source)
        yield Task(f"text/{name}", make, inputs, [exp.text(name)], options, kept_on_upgrade=True)
    if exp.joined_text:
        inputs = [*map(exp.text, exp.texts), *map(exp.reference, HELD_OUT)]
        outputs = [exp.text(exp.joined_text), *exp.lm_sources(exp.joined_text)[1:], exp.dev_sentences]
        make = partial(_make_lm_sources, exp, exp.joined_text)
        yield Task(f"text/{exp.joined_text}", make, inputs, outputs, kept_on_upgrade=True)
    yield from (features_task(exp, split) for split in _splits_with_features(exp))


def features_task(exp: Experiment, split: str) -> Task:
    given = exp.given.inputs if exp.given and exp.given.is_own else []
    return Task(
        f"features/{split}",
        partial(_make_features, exp, split),
        [*exp.manifests(split), *given],
        [exp.features(split), exp.speech_digest(split)],
        {"features": _feature_options(exp, split), "place": exp.folder},
        more_inputs=partial(audio_files, exp, split),
        heavy=True,
    )


def manifests_task(exp: Experiment) -> Task:
    recipe, orthography = exp.recipe, exp.orthography_inputs
    outputs = [exp.text(TRANSCRIPTS), *(p for s in SPLITS for p in (*exp.manifests(s), exp.reference(s)))]
    return Task(
        "data/manifests",
        partial(_make_manifests, exp),
        [*exp.corpus_files, *exp.more_speech, *untimed.cut_folders(exp)],
        [*outputs, *orthography, exp.orthography.evidence] if orthography else outputs,
        {
            "corpus": recipe.corpus,
            "language": recipe.language,
            "place": [exp.corpus_dir, *exp.more_speech],
        },
        kept_on_upgrade=True,
        more_inputs=partial(_found_inputs, exp),
    )


def _splits_with_features(exp: Experiment) -> Sequence[str]:
    """Training needs them all. A given model needs at most the held-out ones, and only if it is ours."""
    if exp.letters or not exp.given:
        return SPLITS
    return HELD_OUT if exp.given.is_own else ()


def read_records(manifest: Path) -> list[Record]:
    return [json.loads(line) for _, line in read_lines(manifest) if line]


def audio_files(exp: Experiment, split: str) -> list[Path]:
    try:
        records = read_records(exp.manifests(split)[0])
        return [Path(source["source"]) for record in records for source in record["sources"]]
    except (FileNotFoundError, InputError, ValueError):  # stage 1 will write the manifest, or write it again
        return []


def _found_inputs(exp: Experiment) -> list[Path]:
    """List what the last reading of the corpus showed it to depend on."""
    paths = [path for split in SPLITS for path in audio_files(exp, split)]
    paths += [path for path in files_beside(paths) if not path.is_relative_to(exp.corpus_dir)]
    paths += files_within(filter(Path.is_dir, exp.recipe.untranscribed))
    paths += map(Path, filter(os.path.isfile, _missing_audio(exp).get("places")))
    if exp.orthography_inputs and exp.orthography.is_unspaced():
        paths += [*exp.recipe.lexicon.word_lists, *exp.recipe.lexicon.dictionaries]
    return paths


def _missing_audio(exp: Experiment) -> Memo:
    return Memo(exp.folder / CACHE / "missing-audio.json")


def _note_missing_audio(exp: Experiment, corpora: Sequence[Corpus]) -> None:
    """Note the places outside the corpora where a recording may yet appear, or be mended."""
    places: set[str] = set()
    for corpus in corpora:
        if corpus.has_unreadable_audio:
            tried = corpus.seen_files | {str(path.absolute()) for path in corpus.sought_audio}
            places |= {one for one in tried if not Path(os.path.normpath(one)).is_relative_to(corpus.source)}
    (memo := _missing_audio(exp)).put("places", sorted(places))
    memo.save()


def _work_out(exp: Experiment, found: list[Found], _: Normaliser, lines: Sequence[str]) -> Normaliser:
    """Aligned speech has been normalised, so the orthography that it was normalised by stands."""
    if exp.aligned.plan.exists():
        files = exp.worked_out
        found.append(Found(files.read(), files.findings(), files.is_unspaced()))
    else:
        found.append(work_out_orthography(exp, lines))
    return found[-1].normaliser.for_source(TRANSCRIPTS)


@contextmanager
def measurements(exp: Experiment) -> Iterator[Measurements]:
    """Yield what earlier runs measured in the sound, unless other code did, and keep what is added."""
    memo = Memo(exp.folder / CACHE / "measurements.json")
    code = [code_digest("plm.corpora.untranscribed", Memo(exp.folder / CACHE / "code.json"))]
    if memo.get("code") != code:
        memo.clear()
        memo.put("code", code)
    yield Measurements(Stamps(exp.folder / CACHE).digest, memo)
    memo.save()


def _make_manifests(exp: Experiment) -> None:
    recipe = exp.recipe
    found: list[Found] = []  # stored only once the corpus has proved usable
    corpora: list[Corpus] = []
    declared = (exp.normaliser if exp.has_early_words else recipe.language).for_source(TRANSCRIPTS)
    fit = fit_to_transcripts if exp.has_early_words else partial(_work_out, exp, found)
    cut = partial(untimed.cut_long_utterances, exp)
    ledger = SplitLedger(exp.split_ledger, recipe.corpus, Stamps(exp.folder / CACHE).digest)
    recall = partial(ledger.recall, learnt=_self_taught(exp))
    with measurements(exp) as measured:
        splits = split_corpus(
            exp.corpus_dir,
            recipe.corpus,
            declared,
            exp.more_speech,
            fit,
            corpora.append,
            recall,
            cut,
            recipe.untranscribed,
            measured,
        )
    ledger.write(splits)
    _note_missing_audio(exp, corpora)
    if found:
        exp.orthography.store(*found[0])
    for split, manifests in splits.items():
        recordings, supervisions = ({record["id"]: record for record in records} for records in manifests)
        corpus = Corpus(exp.corpus_dir, recordings=recordings, supervisions=supervisions)
        write_manifests(exp.reference(split).parent, corpus)
        sentences = {key: record["text"].split() for key, record in supervisions.items()}
        write_transcripts(exp.reference(split), sentences)
        if split == "train":
            write_sentences(exp.text(TRANSCRIPTS), sentences.values())


def _self_taught(exp: Experiment) -> list[Utterance]:
    """List the untranscribed speech that the last model has heard, which would be no fair test of the next.

    Sessions and speakers that the user holds out whole stay whole, and the model is then trained afresh.
    """
    corpus, last = exp.recipe.corpus, LastRun.of(exp) if exp.continues else None
    if not (last and last.acoustic) or corpus.session or corpus.keep_speakers_apart:
        return []
    return [one for one in last.acoustic.speech if one.split == UNTRANSCRIBED]


def _make_text(exp: Experiment, name: str) -> None:
    normaliser = exp.normaliser.for_source(name)
    sentences = read_sentences(exp.text_sources[name], normaliser, columns=exp.recipe.columns)
    if held_out := _read_from_texts(exp, exp.text_sources[name]):
        sentences = iter(without_quotes(list(sentences), held_out, name))
    write_sentences(exp.text(name), sentences)


def _read_from_texts(exp: Experiment, source: Path) -> list[Path]:
    """List the references of held-out verses, which not even the lexicon or a Bible's own LM may see.

    ELAN, Praat and FLEx files may be the very transcripts of dev and test, so the same holds for them.
    """
    return [*map(exp.reference, HELD_OUT)] if exp.has_only_audio_bible or annotated_files(source) else []


def _make_lm_sources(exp: Experiment, joined: str) -> None:
    first, *others = exp.lm_sources(joined)
    for name, out in zip(exp.text_sources, others, strict=True):
        write_sentences(
            out, without_quotes(read_sentences_of(exp.text(name)), [*map(exp.reference, HELD_OUT)], name)
        )
    write_sentences(
        exp.text(joined), (words for text in (first, *others) for words in read_sentences_of(text))
    )
    write_sentences(exp.dev_sentences, read_transcripts(exp.reference("dev")).values())


def read_sentences_of(text: Path) -> list[list[str]]:
    return [line.split() for _, line in read_lines(text) if line]


def without_quotes(sentences: list[list[str]], held_out: list[Path], name: str = "") -> list[list[str]]:
    """Leave out the lines of a text that quote held-out speech, as a spoken Bible's do.

    With the text's `name`, their number is logged.
    """

    def runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
        return zip(*(words[start:] for start in range(length)), strict=False)

    spoken = (words for path in held_out for words in read_transcripts(path).values())
    quotes = {
        run for words in spoken for run in runs(words, min(max(len(words), QUOTE_WORDS[0]), QUOTE_WORDS[1]))
    }
    lengths = set(map(len, quotes))
    kept = [words for words in sentences if all(quotes.isdisjoint(runs(words, n)) for n in lengths)]
    if name and (quoting := len(sentences) - len(kept)):
        log.info("left out %d sentences of the text %s that quote held-out speech", quoting, name)
    return kept


def _make_little_text(source: Path, out: Path, share: float) -> None:
    """Draw a fixed random sample of the sentences, so that a smaller share is part of a larger one."""
    lines = [(number, line.split()) for number, line in read_lines(source) if line]
    lines.sort(key=lambda line: hashlib.sha256(str(line[0]).encode()).digest())
    wanted, sample = share * sum(len(words) for _, words in lines), []
    for _, words in lines:
        if wanted > 0:
            sample.append(words)
            wanted -= len(words)
    write_sentences(out, sample)


def _feature_options(exp: Experiment, split: str) -> FeatureOptions:
    return exp.recipe.features if split == "train" else replace(exp.recipe.features, speeds=(1.0,))


def _make_features(exp: Experiment, split: str) -> None:
    import torch
    from lhotse import Recording, RecordingSet, SupervisionSet

    from plm.acoustic.features import compute_features
    from plm.acoustic.model import load_acoustic_model

    torch.set_num_threads(1)  # the jobs are threads already
    options = _feature_options(exp, split)
    if exp.given and exp.given.is_own:
        options = replace(load_acoustic_model(exp.acoustic_model).features, speeds=options.speeds)
    recordings, supervisions = map(read_records, exp.manifests(split))
    manifests = RecordingSet.from_dicts(recordings), SupervisionSet.from_dicts(supervisions)
    out, digest, redo = exp.features(split), Stamps(exp.folder / CACHE).digest, current_redo()
    code = code_digest(compute_features.__module__, Memo(exp.folder / CACHE / "code.json"))

    def identify(recording: Recording) -> str:
        sources = [(digest(Path(one.source)) or one.source, one.channels) for one in recording.sources]
        return digest_of([code, sources, recording.to_dict().get("transforms")])

    is_sound = not (redo and redo.may_be_edited(out.resolve()))
    cuts = compute_features(*manifests, out, options, task_cores(), identify, reuse=is_sound)
    write_speech_digest(cuts, exp.speech_digest(split), digest)
