"""Random text, written in each format, comes back."""

import csv
import io
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plm.corpora.corpus import ReadOptions
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import read_corpus
from plm.lexicon.dictionaries import read_dictionaries
from plm.text.normalise import Normaliser
from tests.corpora.test_bibles import SAVED, verses
from tests.corpora.test_importers import silence
from tests.lexicon.test_dictionaries import entry, form

few = settings(max_examples=20)


def texts(marks):
    word = st.tuples(
        st.text(marks, max_size=2), st.text("aéɓሰ", min_size=1, max_size=3), st.text(marks, max_size=2)
    )
    return st.lists(st.lists(word.map("".join), min_size=1, max_size=3).map(" ".join), min_size=3, max_size=4)


ANY_TEXTS = texts("\"'<>&,;|!=\\[1")
SAVINGS = st.sampled_from(list(SAVED.values()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    silence((folder := tmp_path_factory.mktemp("trips")) / "r.wav", 9)
    return folder


def table(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


@few
@given(ANY_TEXTS, SAVINGS, st.sampled_from("\t,;"))
def test_kaldi_common_voice_lists_and_manifests(folder, said, save, separator):
    def read(source, **options):
        corpus = read_corpus(source, ReadOptions(**options))
        assert [record["text"] for record in corpus.supervisions.values()] == said
        return corpus

    rows, place = list(enumerate(said)), folder / str(len(said))
    (place / "kaldi").mkdir(parents=True, exist_ok=True)
    for i, _ in rows:
        silence(place / f"{i}.wav", 0.01)
    files = {
        "kaldi/wav.scp": "".join(f"{i} {i}.wav\n" for i, _ in rows),
        "kaldi/text": "".join(f"{i} {text}\n" for i, text in rows),
        "list": "".join(f"{i}: {text}\n" for i, text in rows),
        "a.tsv": table([("sentence", "path"), *((text, f"{i}.wav") for i, text in rows)], separator),
    }
    for name, text in files.items():
        (place / name).write_bytes(save(text))
    read(place, transcripts=place / "list")
    read(place / "a.tsv")
    write_manifests(place / "out", corpus := read(place / "kaldi"))
    assert read(place / "out").recordings == corpus.recordings


@few
@given(texts("\"',;!&").map(lambda said: [text.lstrip(",;") for text in said]), SAVINGS)
def test_bibles(folder, said, save):
    rows = list(enumerate(said, 1))
    bibles = [
        "\\id MRK\n\\c 1\n" + "".join(f"\\v {n} {text}\n" for n, text in rows),
        "<osis>" + "".join(f"<verse>{escape(text)}</verse>\n" for text in said) + "</osis>",
        json.dumps([{"verse": n, "text": text} for n, text in rows], ensure_ascii=False, indent=1),
        "".join(f"MRK 1:{n} {text}\n" for n, text in rows),
        *(
            table([("chapter", "verse", "text", "note"), *((1, *row, "x") for row in rows)], s)
            for s in "\t,;|"
        ),
    ]
    for bible in bibles:
        (folder / "bible").write_bytes(save(bible))
        assert verses(folder / "bible") == said


WORD = st.text("aéɓሰ", min_size=1, max_size=4)
PHONES = st.lists(st.sampled_from(["t͡ʃ", "aː", "kʰ", "ẽ", "m"]), min_size=1, max_size=3).map(tuple)


@few
@given(st.dictionaries(WORD, PHONES, min_size=1, max_size=4), SAVINGS)
def test_dictionaries(folder, words, save):
    rows = [(word, "".join(phones)) for word, phones in words.items()]
    said = (entry(form(w), rest=f"<pronunciation>{form(ipa, 'fonipa')}</pronunciation>") for w, ipa in rows)
    dictionaries = [
        f"<lift>{''.join(said)}</lift>",
        "".join(f"\\lx {word}\n\\ph {ipa}\n" for word, ipa in rows),
        *(table([("gloss", "word", "IPA"), *(('a "b", c', *row) for row in rows)], s) for s in "\t,;"),
    ]
    for dictionary in dictionaries:
        (folder / "words").write_bytes(save(dictionary))
        assert read_dictionaries([folder / "words"], Normaliser("mdw")) == {w: [words[w]] for w in words}
