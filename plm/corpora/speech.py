"""Reading a speech corpus of any kind, and normalising its transcripts."""

from collections.abc import Callable
from pathlib import Path

from plm.corpora import audio_folder, babel, kaldi, manifests
from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.text.normalise import Normaliser, without_tags
from plm.text.words import split_words

# Whether a path is of a kind, and its reader. The first that fits reads it.
READERS: tuple[tuple[Callable[[Path], bool], Callable[[Path, ReadOptions], Corpus]], ...] = (
    (kaldi.recognises, kaldi.read),
    (manifests.recognises, manifests.read),
    (babel.recognises, babel.read),
    (audio_folder.recognises, audio_folder.read),
)


def read_corpus(source: Path, options: ReadOptions, normaliser: Normaliser | None = None) -> Corpus:
    """Each supervision keeps its transcript as written in `custom["raw_text"]`.

    With a normaliser, `text` is its words without tags such as `[noise]`; with none, it stays as written.
    """
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    read = next((read for recognises, read in READERS if recognises(source)), None)
    if read is None:
        raise InputError(f"{source}: not a Lhotse manifest; name the corpus's folder")
    corpus = read(source, options)
    for key, supervision in list(corpus.supervisions.items()):
        supervision.setdefault("custom", {}).setdefault("raw_text", supervision["text"])
        spoken = without_tags(supervision["text"])
        words = normaliser(spoken) if normaliser else split_words(supervision["text"])
        if options.needs_text and not (words and any(map(str.isalnum, spoken))):
            corpus.drop(key, "the transcript holds only tags or punctuation")
        supervision["text"] = " ".join(words)
        if normaliser:
            supervision["language"] = normaliser.lang
    corpus.require_utterances()
    return corpus
