"""Each output is read back by another program's reader."""

import csv
import os
import random
import subprocess
from pathlib import Path
from unicodedata import normalize

import av
import lxml.html
import pytest
from markdown_it import MarkdownIt
from praatio import textgrid
from pympi import Eaf

from plm.annotations.document import Document, Segment
from plm.annotations.files import read_document, write_document
from plm.cli.recipe import as_typed
from plm.files.sheets import write_sheet
from plm.lattice.word import Word
from plm.report.blocks import Bullets, Heading, Table
from plm.report.markdown import markdown

ROUNDS = int(os.environ.get("PLM_FUZZ_ROUNDS", "200"))


def timed(words):
    return [Word(word, i, i + 0.5, 1.0) for i, word in enumerate(words)]


def spoken(texts, tier=""):
    return Document([Segment(word.begin, word.end, word.word, tier=tier) for word in timed(texts)])


def test_markdown(tricky):
    rng, reader = random.Random(0), MarkdownIt().enable(["table", "strikethrough"])
    parts = [*tricky, *"#>-+=|:~_*\\<&![]", "1.", "---", *" " * 20]
    for _ in range(ROUNDS):
        text = " ".join("".join(rng.choices(parts, k=rng.choice([1, 3, 80]))).split()) or "a"
        prose = " ".join(text.replace("`", "").split())
        blocks = [Heading(text), prose, Table([text], [[text]]), Bullets([prose])]
        body = lxml.html.fragment_fromstring(reader.render(markdown(blocks)), "div")
        leaves = [(x.tag, " ".join(x.text.split())) for x in body.iter() if not len(x)]
        assert leaves == [("h2", text), ("p", prose), ("th", text), ("td", text), ("li", prose)]


def test_sheet(tricky, tmp_path):
    rng, parts = random.Random(0), [*tricky, *'\t\n\r "＝']
    rows = [["".join(rng.choices(parts, k=rng.randint(1, 3))), -1.5] for _ in range(5 * ROUNDS)]
    write_sheet(tmp_path / "a.tsv", ["=a", "b"], rows)
    with (tmp_path / "a.tsv").open(encoding="utf-8", newline="") as file:
        found = list(csv.reader(file, delimiter="\t"))
    for (cell, number), (text, _) in zip(found[1:], rows, strict=True):
        assert cell.removeprefix("'") == text.replace("\r\n", "\n").replace("\r", "\n") and number == "-1.5"
    assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell, _ in found)


def test_subtitles(tricky, tmp_path):
    write_document(spoken(tricky), tmp_path / "a.srt")
    with av.open(tmp_path / "a.srt") as file:
        cues = [cue.dialogue.decode() for packet in file.demux() if packet.size for cue in packet.decode()]
    assert [normalize("NFKC", cue).replace("\u2060", "") for cue in cues] == tricky


def test_textgrid(tricky, tmp_path):
    write_document(spoken(tricky, 'my "tier"'), tmp_path / "a.TextGrid")
    tier = textgrid.openTextgrid(tmp_path / "a.TextGrid", False).getTier('my "tier"')
    # Praat shows \bs as a backslash, and would show \an as a sign of logic.
    assert [one.label.replace("\\bs", "\\") for one in tier.entries] == tricky
    assert read_document(tmp_path / "a.TextGrid").text.split() == " ".join(tricky).split()


def test_elan(tricky, tmp_path):
    segment = Segment(0, 100, "all", tuple(timed([*tricky, "a\x01"])), tier='<"&>')
    write_document(Document([segment], audio=str(tmp_path / "a&b.wav")), tmp_path / "a.eaf")
    words = sorted(Eaf(str(tmp_path / "a.eaf")).get_annotation_data_for_tier('<"&> words'))
    assert [word[2] for word in words] == [*tricky, "a\ufffd"]


@pytest.mark.skipif(os.name != "posix", reason="needs sh")
def test_paths_in_suggested_commands(tmp_path):
    names = ["$HOME", "`echo a`", "$(echo a)", 'a"b', "it's", "a\\b", "my exp", "*"]
    command = "printf '%s\\n' " + " ".join(as_typed(Path(name)) for name in names)
    assert subprocess.check_output(["sh", "-c", command], cwd=tmp_path, text=True).splitlines() == names
