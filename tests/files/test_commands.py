"""No command deletes or replaces a file that it did not write, or that it reads. One table has them all."""

import argparse
import errno
import gzip
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from plm.annotations.document import Document, Segment
from plm.annotations.files import write_document
from plm.cli.main import COMMANDS, main
from plm.files.contents import RECORD
from tests.cli import test_any_lm
from tests.docs.commands import command_parser, leaves
from tests.files.test_replacing import refuse
from tests.skips import excuse

folder = test_any_lm.folder  # a fixture: speech, its posteriors and lattices, and every kind of LM


class Row(NamedTuple):
    line: str  # it ends with the output's option
    kind: str = "file"
    inner: str = ""  # a file that it writes, if the output is a folder


DECODE = "decode speech.npz --tokens model --lexicon lexicon.txt --lm lm.arpa"
RESCORE = "rescore decode/in.lat --lm lm/words.counts"
SMALL_LM = "--units 64 --passes 0.1"
LANGUAGES = "--language a lexicon.txt text.txt --language b lexicon.txt text.txt"
TABLE = [
    Row("lexicon text.txt --lang swa --g2p letters --out"),
    Row("import corpus --out", "files", "supervisions.jsonl.gz"),
    Row(f"lm train text.txt --lexicon lexicon.txt {SMALL_LM} --out", "folder", "lexicon.txt"),
    Row(f"lm multilingual {LANGUAGES} {SMALL_LM} --out", "folder", "a/lexicon.txt"),
    Row("ngram count text.txt --out", "folder", "counts.json"),
    Row("ngram arpa lm --out"),
    Row("ngram compile lm.arpa --out", "folder", "words.txt"),
    Row("ngram mix lm.arpa lm --weights 1 1 --out"),
    Row("transcribe speech.wav --model model --out", "once"),
    Row("transcribe speech.wav --model model --add-to", "in place"),
    Row("transcribe --model model --fill", "in place"),
    Row("convert speech.srt --out", "once"),
    Row("words text.txt --model model --out"),
    Row("align corpus --model model --force --out", "forced folder", "dropped.tsv"),
    Row("posteriors speech.wav --model model --out", "folder", "posteriors.npz"),
    Row("tune speech.npz reference.txt --tokens model --lexicon lexicon.txt --lm lm.arpa --out"),
    Row(f"{DECODE} --out"),
    *(Row(f"{DECODE} --out - {name}") for name in ("--lattices", "--ctm", "--json", "--unlisted-words")),
    *(Row(f"lattice convert decode --to {name} --out") for name in ("plm", "slf", "plf")),
    Row("lattice convert decode --to slf --out", "files", "u.slf"),
    Row("lattice prune decode --beam 3 --out"),
    Row(f"{RESCORE} --out"),
    *(Row(f"{RESCORE} --out - {name}") for name in ("--lattices", "--mini-lm")),
    Row("sweep decode --lm lm.arpa --text reference.txt --lm-weights 1 --out", "folder", "num_jobs"),
    Row("score reference.txt reference.txt --details", "files", "errs-reference-reference.txt"),
    Row("intent train intents.csv --no-lm --units 8 --epochs 1 --out", "folder", "intent.json"),
    Row("intent predict intents intents.csv --out"),
    Row("share model --out"),
    Row("next drafts.json --out"),
    Row("doubts corpus --model model --out"),
    Row("train settings.toml --check --exp-dir", "experiment", "RESULTS.md"),
    Row("stage data --recipe settings.toml --exp-dir", "experiment", "RESULTS.md"),
    Row("multilingual --stage 5 --exp-dir", "experiment", "RESULTS.md"),
    Row("snips --stage 6 --exp-dir", "experiment", "RESULTS.md"),
]
ONLY_PRINT = {
    *("text", "stream", "lm score", "lm sample", "ngram info", "ngram score"),
    *("lattice best", "lattice nbest", "lattice oracle"),
    "mark",  # it changes only the marks of its inputs, which tests/annotations shows
}
NO_OUTPUTS = """
--acoustic-model --babel --baseline --between --bible --blank --chapters --column --corpus-dir --coverage
--dev --dictionary --format --g2p --graph --hot-words --init --ipa --labels --lang --language --letters
--lexicon --lm --lm-weights --marks --memory --method --model --new-words --old-lm --only --orthography
--penalties --piece-model --posteriors --recipe --ref --replace --respell --rule --rule-table --set
--settings --source --speaker --suffix --text --text-dir --tier --tokens --transcripts --valid --vocabulary
--speakers --utt2spk --word-list --words --writing-system
"""

# The first command writes what the second reads, and then is asked to replace.
READ_AND_WRITTEN = [
    ("ngram arpa lm --out a.arpa", "ngram arpa a.arpa --out a.arpa"),
    ("ngram arpa lm --out a.arpa; link", "ngram arpa link --out a.arpa"),
    ("ngram arpa lm --out a.arpa; hard link", "ngram arpa link --out a.arpa"),
    ("ngram arpa lm --out a.arpa; link", "ngram arpa a.arpa --out link"),
    ("ngram arpa lm --out a.arpa; ngram mix a.arpa lm --weights 1 1 --out m", "ngram arpa m --out a.arpa"),
    ("ngram mix lm.arpa lm --weights 1 1 --out m", "ngram mix m lm --weights 1 1 --out m"),
    ("ngram compile lm --out c; ngram mix c lm --weights 1 1 --out m", "ngram compile m --out c"),
    ("ngram count text.txt --out c", "ngram count c/words.txt --skip-symbols --out c"),
    ("ngram count text.txt --out c", "ngram count c c/words.txt --skip-symbols --out c"),
    ("lattice convert decode --to slf --out s/", "lattice prune s --beam 1 --out s/"),
    ("import corpus --out m", "import m --out m"),
    ("", f"lm train text.txt --lexicon lm/lexicon.txt {SMALL_LM} --out lm"),
    ("", "lm train text.txt --lexicon lexicon.txt --init lm --out lm"),
    ("", "transcribe speech.wav --model model --force --out model/lexicon.txt"),
    ("", "transcribe speech.wav corpus --model model --jobs 2 --force --out model/lexicon.txt"),
    ("align corpus --model model --out a", "align a --model model --force --out a"),
]


def rows(*kinds):
    chosen = [row for row in TABLE if row.kind in kinds]
    return pytest.mark.parametrize("row", chosen, ids=[f"{row.line} {row.inner}" for row in chosen])


@pytest.fixture(scope="module")
def inputs(folder):
    (folder / "corpus").mkdir()
    shutil.copy(folder / "speech.wav", folder / "corpus/one.wav")
    (folder / "corpus/one.txt").write_text(" ".join(test_any_lm.PHRASE) + "\n", encoding="utf-8")
    (folder / "speech.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nchai\n")
    (folder / "settings.toml").write_text('corpus_dir = "corpus"\n[language]\nlang = "swa"\n')
    (folder / "intents.csv").write_text("id,text,label\n1,chai moto,drink\n2,wali,food\n")
    write_document(Document([Segment(0, 1, "chai", checked=False)]), folder / "drafts.json")
    training = ["intent", "train", str(folder / "intents.csv"), "--no-lm", "--units", "8", "--epochs", "1"]
    assert main([*training, "--out", str(folder / "intents")]) == 0
    return folder


@pytest.fixture(autouse=True)
def _workplace(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def writes(plm):
    def run(line, *out):
        status, _, err = plm(*line.split(), *out)
        assert status == 0, err

    return run


@pytest.fixture
def refuses(plm):
    def run(line, *out):
        before = everything()
        status, _, err = plm(*line.split(), *out)
        assert status == 1 and everything() == before, err
        return err

    return run


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def place(row, name="out"):
    """The output's argument, and a file that is written there."""
    name += ".txt" if row.kind == "once" else "/" if row.inner else ""
    return name, Path(name, row.inner)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def test_the_table_names_every_command_and_every_output():
    parsers = [leaf for name in COMMANDS for leaf, _ in leaves(command_parser(name), "")]
    for parser in parsers:
        name = parser.prog.removeprefix("plm ")
        listed = {row.line.split()[-1] for row in TABLE if row.line.startswith(f"{name} ")}
        assert bool(listed) != (name in ONLY_PRINT), f"put `{name}` into TABLE or ONLY_PRINT"
        may_be_paths = {
            action.option_strings[0]
            for action in parser._actions
            if action.option_strings and action.nargs != 0 and not action.choices
            if action.type not in (int, float) and action.help != argparse.SUPPRESS
        }
        inputs = {*NO_OUTPUTS.split(), *(["--exp-dir"] if name in ("share", "next", "doubts") else [])}
        assert may_be_paths - inputs == listed, f"{name}: add a row, or add to NO_OUTPUTS"


@rows("file", "files", "folder", "forced folder", "once", "in place", "experiment")
def test_a_users_file_is_refused(refuses, row):
    out, file = place(row)
    put(file, b"Ask Amina about the tones.\n")
    line = refuses(row.line, out).splitlines()[-1]
    assert out.rstrip("/") in line and (row.kind == "in place" or "; " in line)  # the way out


@rows("file", "once")
def test_an_empty_file_is_written(writes, row):
    out, file = place(row)
    file.touch(0o600)
    writes(row.line, out)
    assert file.read_bytes() and stat.S_IMODE(file.stat().st_mode) == 0o600


@rows("file", "files", "folder", "forced folder")
def test_an_earlier_output_is_replaced_with_nothing_lost_or_laid_open(writes, refuses, row, tmp_path):
    out, file = place(row)
    writes(row.line, out)
    notes = [Path(out, "notes.txt"), Path(out, "mine/.hidden")] if row.inner else []
    for path in notes:
        put(path, b"mine")
    modes = {Path(out): 0o710, file: 0o640}
    for path, mode in modes.items():
        path.chmod(mode)

    def is_replaced(name):
        out, file = place(row, name)
        with file.open("rb") as old:
            writes(row.line, out)
            assert not os.path.samestat(os.fstat(old.fileno()), file.stat())

    (shutil.copytree if row.inner else shutil.copy)(out, "copy")
    is_replaced("copy")
    shutil.rmtree(tmp_path / "state", ignore_errors=True)  # as release 0.3.0 left it
    for path in filter(Path.is_file, (file, *Path(out).rglob("*"))):
        with suppress(OSError, AttributeError):
            os.removexattr(path, "user.plm.written")
    if row.inner:
        Path(out, RECORD).unlink(missing_ok=True)
    is_replaced("out")
    assert all(path.read_bytes() == b"mine" for path in notes)
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes
    if row.kind != "forced folder":
        file.write_bytes(file.read_bytes() + b"a b\n")
        assert "has been changed" in refuses(row.line, out)


@pytest.mark.parametrize(("earlier", "line"), READ_AND_WRITTEN)
def test_an_input_is_refused_though_plm_wrote_it(writes, refuses, earlier, line):
    links = {"link": os.symlink, "hard link": os.link}
    for step in filter(None, earlier.split("; ")):
        links[step]("a.arpa", "link") if step in links else writes(step)
    assert " input" in refuses(line).splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "out"),
    [
        (f"{DECODE} --out", "lm.arpa"),
        (f"{DECODE} --out", "lm/words.counts/words.txt"),
        (f"{DECODE} --out", "text.txt"),
        (f"{RESCORE} --out", "lexicon.txt"),
        ("lexicon text.txt --lang swa --g2p letters --out", "lexicon.txt"),
        ("ngram compile lm.arpa --out", "lm/words.counts"),
        (f"{DECODE} --ctm new --out", "new"),
    ],
)
def test_a_file_that_only_looks_like_an_output_is_refused(refuses, line, out):
    refuses(line, out)


def test_notes_are_refused_before_a_decode_writes_anything(refuses):
    put(Path("notes"), b"Ask Amina about the tones.\n")
    refuses(f"{DECODE} --lattices new --out notes")
    refuses(f"{RESCORE} --lattices new --out notes")


def test_words_may_be_written_among_their_lattices_twice(writes, refuses):
    for _ in range(2):
        writes("rescore decode --lm lm/words.counts --out decode/hyp.txt")
    refuses("rescore decode --lm lm/words.counts --out decode/in.lat")


def test_an_output_of_another_kind_is_refused(writes, refuses):
    writes("lexicon text.txt --lang swa --g2p letters --out out")
    refuses(f"{DECODE} --out out")


@pytest.mark.parametrize("lost", ["nothing", "home", "home and attributes"])
def test_an_output_is_replaced_by_a_different_one(writes, refuses, monkeypatch, lost):
    if lost != "nothing":
        if sys.platform != "linux":
            excuse("files are marked only on Linux")
        monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    if lost == "home and attributes":
        monkeypatch.setattr(os, "setxattr", refuse)
    for text in ("text.txt", "reference.txt"):
        writes(line := f"lexicon {text} --lang swa --g2p letters --out out")
    assert "u u" in Path("out").read_text(encoding="utf-8").splitlines()
    refuses(f"{DECODE} --out out")
    with Path("out").open("a", encoding="utf-8") as file:
        file.write("mine m i n e\n")
    refuses(line)


def test_an_unknown_lexicon_is_replaced_only_if_no_entry_is_lost(writes, refuses):
    put(out := Path("out"), b"chai ch a i\n")
    refuses(line := "lexicon text.txt --lang swa --g2p letters --out out")
    put(out, b"chai c h a i\n")
    writes(line)
    assert out.read_bytes() == b"chai c h a i\nia i a\nich i c h\n"


def test_a_store_is_added_to_from_a_text_inside_it(writes):
    writes("ngram count text.txt --out c")
    shutil.copy("dev.txt", "c")
    writes("ngram count c c/dev.txt --out c")
    writes("ngram count text.txt dev.txt --out both")
    assert Path("c/dev.txt").is_file() and Path("c", RECORD).read_bytes() == Path("both", RECORD).read_bytes()


def test_a_store_of_an_earlier_release_loses_only_its_own_files(writes):
    shutil.copytree(Path(__file__).parents[1] / "ngram/samples/store-v2", "c")
    put(Path("c/2.txt"), b"mine")
    writes("ngram count text.txt --order 1 --out c")
    assert [path.name for path in Path("c").glob("[2-9].*")] == ["2.txt"]


def test_shards_outlast_a_full_disk(plm, monkeypatch):
    from plm.pipeline import recordings

    def full(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    line = ["transcribe", "speech.wav", "corpus", "--model", "model", "--jobs", "2", "--out", "new"]
    with monkeypatch.context() as patch:
        patch.setattr(recordings, "atomic_path", full)
        assert plm(*line)[0] == 1
    status, _, err = plm(*line)
    assert status == 0 and "2 of the 2 shards were done by an earlier run" in err
    assert sorted(path.name for path in Path("new").iterdir()) == ["one.txt", "speech.txt"]


def test_a_tier_that_is_added_meanwhile_stays(writes, monkeypatch):
    from plm.pipeline import recordings

    def after_another_run(path):
        monkeypatch.setattr(recordings, "atomic_path", real)
        writes("transcribe speech.wav --model model --add-to a.eaf --tier B")
        return real(path)

    writes("transcribe speech.wav --model model --out a.eaf")
    real = recordings.atomic_path
    monkeypatch.setattr(recordings, "atomic_path", after_another_run)
    writes("transcribe speech.wav --model model --add-to a.eaf --tier A")
    assert all(f'TIER_ID="{tier}"' in Path("a.eaf").read_text(encoding="utf-8") for tier in ("plm", "A", "B"))
