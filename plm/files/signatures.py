"""How plm's outputs look, for those of which there is no record: release 0.3.0 kept none."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from plm.errors import InputError
from plm.files.lines import open_bytes

type Test = Callable[[Path], bool]

_HEAD_BYTES = 1 << 16


def _starts(pattern: str) -> Test:
    """The pattern is for the bytes of the file's start, once any compression is undone."""

    def test(path: Path) -> bool:
        try:
            with open_bytes(path) as file:
                return bool(re.match(pattern.encode(), file.read(_HEAD_BYTES)))
        except InputError:
            return False

    return test


def _described(name: str) -> Test:
    return _starts(rf'\{{\s*"format": "plm {name}"')


def _is_manifest(path: Path) -> bool:
    """Lhotse, gzip and editors put a time, a name or a level into the gzip header that plm does not."""
    with path.open("rb") as file:
        bare = re.match(rb"\x1f\x8b\x08\0{5}[\0\x04]\xff", file.read(10))
    return bool(bare) and _starts(r'\{"id": "[^\n]*", "(sources|recording_id)": ')(path)


def _is_posteriors(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _HEAD_BYTES, 0))
        return b'"format": "plm posteriors"' in file.read()


def _has_every_line(new: Path, old: Path) -> bool:
    with open_bytes(new) as new_lines, open_bytes(old) as old_lines:
        remaining = iter(new_lines)
        return all(line in remaining for line in old_lines)


def _always(path: Path) -> bool:
    return True


def _never(*paths: Path) -> bool:
    return False


@dataclass(frozen=True)
class Kind:
    """A kind of output file. One that people also write by hand has no signature, only a likeness."""

    name: str
    signed: Test = _never  # only plm writes a file so
    alike: Test = _never  # plm may have written it, which only the same bytes again will show
    extends: Callable[[Path, Path], bool] = _never  # the new file only adds to the old, which will do too
    many: bool = False  # the output may be a folder of such files


_FIELD = r"[^ \t\r\n]+"
_LOG10 = r"(0|-?\d+\.\d{7})"

OTHER = Kind("output", alike=_always)
TRANSCRIPTS = Kind("transcript", alike=_starts(rf"({_FIELD}( {_FIELD})*\n)+([^\n]*)\Z"))
LEXICON = Kind("lexicon", alike=_starts(rf"({_FIELD}( {_FIELD})+\n)+([^\n]*)\Z"), extends=_has_every_line)
PIECES = Kind("sentencepiece model", alike=_starts(r"\n.\n\x05<unk>"))
LABELS = Kind(
    "list of intents",
    _starts(r'\{"id": "[^\n]*", "label": "[^\n]*", "probability": '),
    _starts(rf"({_FIELD}( {_FIELD})+\n)+([^\n]*)\Z"),
)
CTM = Kind("CTM file", _starts(rf"({_FIELD} 1 \d+\.\d{{3}} \d+\.\d{{3}} {_FIELD} [01]\.\d{{3}}\n)+[^\n]*\Z"))
JSON_LINES = Kind("JSON transcript", _starts(r'\{"id": "[^\n]*", "text": "[^\n]*", "partial": '))
NEW_WORDS = Kind(
    "list of new words", _starts(r"word\tcount\texample\n([^\t\n]*\t\d+\t[^\t\r\n]*\n)*[^\n]*\Z")
)
UNLISTED_WORDS = Kind(
    "table of words",
    _starts(r"word\tpronunciations\tcount\tconfidence\ttimes\n(([^\t\n]*\t){4}[^\t\r\n]*\n)*[^\n]*\Z"),
)
SEGMENT_LIST = Kind("list of segments", alike=_starts(r"file\ttier\tbegin\tend\ttext\t"))
SETTINGS = Kind("settings file", _described("settings file"))
MIXTURE = Kind("mixture", _described("n-gram mixture"))
ARPA = Kind(
    "ARPA file",
    _starts(
        r"\\data\\\n(ngram \d+=\d+\n)+"
        rf"(\n|\\[^\n]*\n|{_LOG10}\t[^\t\n]+(\t{_LOG10})?\n)+[^\n]*\Z"
    ),
)
LATTICES = Kind(
    "lattice file",
    _starts(
        r"plm lattices\n"
        r"|VERSION=1\.0\nUTTERANCE=\S*\nlmscale=\S+ wdpenalty=\S+\nstart=0 end=\d+\n"
        r"|\S+ [^c]*vector\x10\0\0\0compactlattice44\x02\0{7}\x03\0{7}"  # Kaldi states more properties
    ),
    _starts(r"PK\x03\x04|\S+ \n\d|\(|\d+ \d+ -?\d"),  # k2, Kaldi's text, PLF and k2's text
    many=True,
)
SCORES = Kind("result file", _starts(r"\S+:\tref=\[|%WER = |settings\tWER\n"))
SHARED_MODEL = Kind("shared model", _starts(r"(?s)PK.{28}plm-shared-model\.json"))
MANIFEST = Kind("manifest", _is_manifest)
COMMAND_AUDIO = Kind("recording", lambda path: bool(re.fullmatch(r"[0-9a-f]{20}", path.stem)), many=True)


def of_utterances(kind: Kind, ids: Container[str]) -> Kind:
    """Any line of words is like an id and its result. The ids tell notes apart before the work is done."""

    def alike(path: Path) -> bool:
        if not kind.alike(path):
            return False
        with open_bytes(path) as file:
            return file.readline(_HEAD_BYTES).decode(errors="replace").partition(" ")[0].rstrip() in ids

    return replace(kind, alike=alike)


@dataclass(frozen=True)
class Layout:
    """A kind of output folder."""

    signed: Test  # of the file that marks it
    names: str  # a pattern for the other files that plm puts there

    def has(self, name: str) -> bool:
        return bool(re.fullmatch(self.names, name))


_STORE = r"(counts\.json|words\.txt|\d+\.(entries|index|sums|checks))"
_COMPILED = r"(ngram-model\.json|words\.txt|states\.bin|slots\.bin)"
_COUNTS = rf"((words|phones)\.counts/{_STORE}|words\.model/{_COMPILED})"
_LM = rf"(lm\.json|lstm\.safetensors|lexicon\.txt|{_COUNTS})"
_ACOUSTIC = r"tokens\.txt|weights\.safetensors|encoder/(\w*config\.json|model\.safetensors)"
_ANY_ACOUSTIC = r"(encoder/)?([\w.-]+\.(json|safetensors|onnx|pt|model)|tokens\.txt)"
_LATTICE_LM = r"(lattice-lm\.json|weights\.safetensors)"

LAYOUTS = {  # by the name of the file that marks each
    "counts.json": Layout(_described("count store"), _STORE),
    "ngram-model.json": Layout(_described("compiled n-gram model"), _COMPILED),
    "words.counts/words.txt": Layout(_always, _COUNTS),
    "lm.json": Layout(_described("language model"), _LM),
    "model.json": Layout(_described("acoustic model"), _ACOUSTIC),
    "plm.json": Layout(
        _described("model folder"),
        rf"acoustic/{_ANY_ACOUSTIC}|lm|lm/({_LM}|{_STORE}|{_COMPILED})|lexicon\.txt|settings\.json",
    ),
    "lattice-lm.json": Layout(_described("lattice LM"), _LATTICE_LM),
    "intent.json": Layout(_described("intent model"), rf"weights\.safetensors|lm/{_LATTICE_LM}"),
    "graph.json": Layout(_described("decoding graph"), r"HLG\.pt|lexicon\.txt|words\.txt"),
    "posteriors.npz": Layout(_is_posteriors, r"tokens\.txt|reference\.txt|sample\.flac"),
    "dropped.tsv": Layout(_starts(r"id\trecording\tverse\tbegin\t"), r"(recordings|supervisions)\.jsonl\.gz"),
    "scoring_kaldi/best_hypotheses.txt": Layout(
        _always, r"wer_[\d.e+]+_-?[\d.e+]+|num_jobs|scoring_kaldi/best_wer|lat\.\d+(\.gz)?"
    ),
    "lexicon_disambig.txt": Layout(_always, r"(lexicon|tokens|words)\.txt|L(_disambig)?\.pt"),
    "cuts.jsonl.gz": Layout(_always, r"\d+/\d+\.npy"),
    "wer-summary-test.txt": Layout(_always, r"(recogs|errs|wer-summary)-.*\.txt"),
    "plain.txt": Layout(_always, r"(labels|train|valid|dev|test|shards/\w+-\d+)\.txt"),
    "warnings.json": Layout(_always, r".*"),  # a shard, which is in a hidden folder
}
