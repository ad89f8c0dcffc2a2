"""Reading a speech corpus of any kind, and normalising its transcripts."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from plm.audio.files import is_audio
from plm.corpora import annotated, audio_folder, babel, common_voice, fillets, kaldi, manifests
from plm.corpora.channels import assign_channels
from plm.corpora.corpus import Corpus, ReadOptions, Record
from plm.corpora.corrections import add_corrections
from plm.corpora.listing import account_for_files, corpus_files
from plm.errors import InputError
from plm.text.conventions import Fitter, fit_to_transcripts
from plm.text.markup import UNDECIDED, Markup, read_tags_only
from plm.text.normalise import Normaliser
from plm.text.words import split_words

NO_WORDS = "the transcript holds only tags or punctuation"

Cutting = Callable[[Corpus], None]  # puts short utterances in place of long ones

RESPELT = "respelt"  # in `custom`: the text has had its replacements, and c → ch twice would give chh


def _read_annotated(source: Path, options: ReadOptions) -> Corpus:
    corpus = annotated.read(source, options)
    assign_channels(corpus)
    return corpus


# Whether a path is of a kind, and its reader. The first that fits reads it.
READERS: tuple[tuple[Callable[[Path], bool], Callable[[Path, ReadOptions], Corpus]], ...] = (
    (kaldi.recognises, kaldi.read),
    (manifests.recognises, manifests.read),
    (babel.recognises, babel.read),
    (common_voice.recognises, common_voice.read),
    (fillets.recognises, fillets.read),
    (annotated.recognises, _read_annotated),
)


def _read_recordings(source: Path, options: ReadOptions) -> Corpus:
    """ELAN or Praat files among them are their transcripts, unless others are named or are more."""
    if not source.is_dir() and not is_audio(source):
        raise InputError(
            f"{source}: not a recording, an ELAN or Praat file, a Common Voice table or a Lhotse manifest; "
            "name the corpus's folder"
        )
    wanted = source.is_dir() and options.needs_text and not options.transcripts
    wanted = wanted and options.suffix == ReadOptions.suffix
    if wanted and _is_annotated(corpus_files(source), options.suffix):
        return _read_annotated(source, options)
    return audio_folder.read(source, options)


def _is_annotated(files: list[Path], suffix: str) -> bool:
    """A few texts among a person's annotation files are notes. plm's own files are not counted."""
    if not (annotations := list(filter(annotated.recognises, files))):
        return False
    names = set(files)
    texts = sum(path.with_suffix(suffix) in names for path in files if is_audio(path))
    own = islice(filter(annotated.has_own_transcripts, annotations), texts)
    return texts <= len(annotations) and len(list(own)) == texts


def is_respelt(supervision: Record) -> bool:
    return bool(supervision.get("custom", {}).get(RESPELT))


def read_corpus(
    source: Path,
    options: ReadOptions,
    normaliser: Normaliser | None = None,
    fit: Fitter = fit_to_transcripts,
    cut: Cutting = lambda _: None,
) -> Corpus:
    """Each supervision keeps its transcript as written in `custom["raw_text"]`.

    `fit` answers the normaliser's open questions from the transcripts.
    With a normaliser, `text` is the words that were spoken; with none, it stays as written.
    """
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    read = next((read for recognises, read in READERS if recognises(source)), _read_recordings)
    corpus = read(source, options)
    is_one_recording = annotated.recognises(source) or is_audio(source)
    if options.needs_text and (options.around or not is_one_recording):
        add_corrections(corpus, options)
    if source.is_dir():
        account_for_files(corpus)
    cut(corpus)
    markup = Markup((one["text"] for one in corpus.supervisions.values()), normaliser)
    reader = read_tags_only if normaliser and normaliser.word_rules == 1 else markup.read
    readings = {key: reader(one["text"]) for key, one in corpus.supervisions.items()}
    if normaliser:
        spoken = [reading.text for reading in readings.values() if reading.fault != UNDECIDED]
        corpus.normaliser = normaliser = fit(normaliser, spoken)
    plain = normaliser.for_source(None) if normaliser else None
    for key, reading in readings.items():
        supervision = corpus.supervisions[key]
        supervision.setdefault("custom", {}).setdefault("raw_text", supervision["text"])
        fitting = plain if is_respelt(supervision) else normaliser
        words = fitting(reading.text) if fitting else split_words(supervision["text"])
        has_words = bool(words) and any(map(str.isalnum, reading.text))
        if options.needs_text and reading.fault and not (options.keeps_holes and has_words):
            del corpus.supervisions[key]
            corpus.dropped.leave_out(reading.fault, supervision["custom"]["raw_text"], key)
        elif options.needs_text and not has_words:
            corpus.drop(key, NO_WORDS)
        elif normaliser:
            for reason, note in reading.notes:
                corpus.passed_over.leave_out(reason, note)
        supervision["text"] = " ".join(words)
        if normaliser:
            supervision["language"] = normaliser.lang
            if normaliser.replacements or normaliser.respellings:
                supervision["custom"][RESPELT] = True
    corpus.require_utterances()
    return corpus
