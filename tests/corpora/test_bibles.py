import gzip
import io
import json
import shutil
import tarfile
import unicodedata

import pytest

from plm.corpora.bibles import archives
from plm.corpora.texts import is_plain_text, read_raw_sentences
from plm.errors import InputError

# Every sample below holds these three verses, and something that must not come out.
VERSES = A, B, C = ["Mtu alikuja, akaona mji.", "Ng'ombe wake; wote weupe.", "Café ni njema."]

USFM = r"""\id MRK a title
\h Marko
\mt1 Habari
\ip Utangulizi \bk wa\bk* kitabu
\c 1
\s1 Kichwa \nd kikuu\nd*
\d Zaburi
\p
\v 1 \w Mtu|strong="G1"\w*\w alikuja|lemma="x"\w*, a\add ka\add*ona\f + \fr 1:1 \ft ni \+w a|b\+w*\f*mji.
\s Kichwa
\r (Luka 1:1)
\q1
\v 2-3a \va 4\va* Ng\x - \xo 1:2 \xt Luka\x*'ombe \fig picha|src="a.png"\fig* wake;
\s2 Katikati
\q2 wote~weupe.\f + \ft haikufungwa
\c 2
\cl Sura
\d \v ४ ¶ \zaln-s |x-strong="G2"\*\w Café|x-occurrence="1"\w*\zaln-e\*
\s5
\wj ni // \+nd njema\+nd*\wj*.
\esb \ms Kando \p maelezo \esbe
"""
GLOSSARY = "\\id GLO\n\\c 1\n\\p\n\\v 1 Kamusi\n"
ROWS = list(enumerate(VERSES, 1))


def lines(form, head=""):
    return head + "".join(form.format(n=n, text=text) + "\n" for n, text in ROWS)


SAMPLES = {
    "usfm": USFM + GLOSSARY,
    "usx": f"""<usx><book code="MRK">jina</book><chapter number="1"/><para style="d">Zaburi</para>
<para style="p"><verse number="1"/>Mtu alikuja, a<char style="add">ka</char>ona<note>ni</note>mji.</para>
<para style="s1">Kichwa</para><para style="q1"><verse number="2"/>Ng'ombe wake;</para><para style="q2">wote
weupe.<verse eid="MRK 1:2"/>nje</para><para style="d"><verse number="3"/>{C}</para></usx>""",
    "usfx": f"""<usfx><book id="GLO"><v id="1"/>Kamusi</book><book id="MRK"><h>Marko</h><c id="1"/>
<p><v id="1"/><w s="G1">Mtu</w><w>alikuja</w>, akaona<f>ni</f> mji.<ve/></p><v id="2">2</v>Ng'ombe wake;
<p sfm="r">Luka</p><s>Kichwa</s><q>wote weupe.</q><v id="3"/>{C}<x>Luka</x></book></usfx>""",
    "osis containers": f"""<osis xmlns="urn:osis"><header>Jina</header><verse>{A}<note>ni</note>
</verse>nje<verse><title type="psalm">Zaburi</title><l>Ng'ombe wake;</l><l>wote weupe.</l></verse>
<verse>{C}</verse></osis>""",
    "osis milestones": f"""<!-- a --><osis><p><verse sID="a"/>{A}<verse eID="a"/>nje<verse sID="b"/>Ng'ombe
wake;</p><title>Kichwa</title><q>wote weupe.<verse eID="b"/><verse sID="c"/>{C}</q><verse eID="c"/></osis>""",
    "zefania": f"""<XMLBIBLE><CAPTION>Kichwa</CAPTION><VERS>¶ {A}<DIV><NOTE>ni</NOTE></DIV></VERS>
<VERS><gr str="1">Ng'ombe</gr><gr str="2">wake</gr>;<BR/>|iwote weupe|r.</VERS><VERS>{C}</VERS></XMLBIBLE>""",
    "beblia": lines('<verse number="{n}">{text}</verse>', "<bible><book>") + "</book></bible>",
    "json records": json.dumps(
        {"metadata": {"text": "jina"}, "verses": [{"book": "Mk", "verse": n, "text": t} for n, t in ROWS]}
    ),
    "json lists": json.dumps([{"name": "Marko", "chapters": [[A, B], ["-", C]]}]),
    "json maps": json.dumps({"name": "jina", "Marko": {"1": dict(ROWS)}}, indent=1),
    "json references": json.dumps({f"Marko 1:{n}": text for n, text in ROWS}),
    "json rows": json.dumps({"resultset": {"row": [{"field": [n, 1, 1, n, text]} for n, text in ROWS]}}),
    "json lines": lines('{{"verse": {n}, "text": "{text}"}}'),
    "csv": lines('Mark,1,{n},"{text}"', "Biblia yetu\n\nBook,Chapter,Verse,Text\n"),
    "csv unquoted": lines("Mark,1,{n},{text}"),
    "semicolons": lines('41;1;{n};"{text}"', "Biblia yetu\n"),
    "tabs": lines("MRK 1:{n}\t{text}"),
    "pipes": lines("41|1|{n}|¶ {text}{{G12}}<sup>a</sup>||", "# maoni\n"),
    "numeric ids": lines("4100100{n}\t{text}"),
    "codes": lines("1SA 1:{n} {text}"),
    "names": lines("1\xa0Wafalme\xa01:{n} {text}", "Wafalme\n"),
    "brackets": lines("[1:{n}] {text}", "### Marko\n\n"),
    "osis ids": lines("Mark.1.{n} {text}"),
    "devanagari": f"मरकुस १:१ {A}\nमरकुस १:२ {B}\nमरकुस १:३ {C}",
    "ethiopic": lines("የማርቆስ ወንጌል 1፥{n} {text}"),
}
SAVED = {
    "clean": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def verses(path):
    return [unicodedata.normalize("NFC", verse) for verse in read_raw_sentences(path)]


def written(tmp_path, text):
    (path := tmp_path / "a text").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_only_the_verses_come_out(tmp_path, sample, saved):
    (path := tmp_path / "a bible").write_bytes(SAVED[saved](SAMPLES[sample]))
    assert verses(path) == VERSES


@pytest.mark.parametrize(
    "text",
    [
        "Ndiyo, 1, 2, alisema\nHapana, 7, 9, alijibu\nLabda, sijui",
        lines("{n}. {text}"),
        lines("{n}, {text}"),
        lines("{n}\t{text}"),
        lines("2.{n} {text}"),
        lines("Section 2.{n} {text}"),
        lines("10:0{n} {text}"),
        lines("199{n}, {text}"),
        "10:15 chai\n10:30 mkutano\n11:45 chakula",
        "Yohana 3:16 ni maarufu\nLuka 2:7 pia\nMarko 9:1 si sana",
        "verse, text, and song\nare what, he said, he loved",
        "[kelele] habari\n{kicheko} nzuri",
    ],
)
def test_prose_is_not_a_bible(tmp_path, text):
    assert is_plain_text(path := written(tmp_path, text))
    assert verses(path) == text.splitlines()


def test_a_dictionary_is_no_bible_and_gives_only_its_words(tmp_path):
    assert is_plain_text(path := written(tmp_path, "word,pronunciation\nmtu,m t u"))
    assert verses(path) == ["mtu"]


def test_speech_across_verses_is_not_one_field(tmp_path):
    path = written(tmp_path, '1|1|1|"Njoo\n1|1|2|hapa"\n1|1|3|sasa\n')
    assert [verse.strip('"') for verse in verses(path)] == ["Njoo", "hapa", "sasa"]


def test_unquoted_commas_in_every_verse(tmp_path):
    path = written(tmp_path, "Mk,1,1,Na, akaenda mjini\nMk,1,2,Kisha, akarudi, akalala\n")
    assert verses(path) == ["Na, akaenda mjini", "Kisha, akarudi, akalala"]
    path = written(tmp_path, 'Mk,1,1,Na, akaenda mjini\nMk,1,2,Kisha, akasema, "Njoo, hapa"\n')
    assert verses(path)[1] == 'Kisha, akasema, "Njoo, hapa"'


def test_a_danda_and_quotes_are_not_markup(tmp_path):
    assert verses(written(tmp_path, "\\id MRK\n\\v 1 \\wj एक| दो\\wj* तीन")) == ["एक| दो तीन"]
    assert verses(written(tmp_path, "1:1 <<Njoo>>\n1:2 <hapa sasa>")) == ["<<Njoo>>", "<hapa sasa>"]


def test_ebible_text_beside_its_references(tmp_path):
    (tmp_path / "vref.txt").write_text(lines("GEN 1:{n}"))
    (tmp_path / "swh.txt").write_text("moja\n<range>\ntatu\n")
    assert verses(tmp_path) == ["moja", "tatu"]


@pytest.fixture
def project(tmp_path):
    files = {
        "Settings.xml": "<ScriptureText/>",
        "BookNames.xml": "<BookNames/>",
        "9MRK.SFM": USFM,
        "9MRK - Copy.SFM": USFM,
        "10LUK.SFM": "\\id LUK\n\\c 1\n\\v 1 Mwisho",
        "10LUK.SFM.BAK": "\\id LUK\n\\c 1\n\\v 1 Zamani",
        "PrintDraft/10LUK.SFM": "\\id LUK\n\\c 1\n\\v 1 Rasimu",
        "A9GLO.SFM": GLOSSARY,
        "A0FRT.SFM": GLOSSARY.replace("GLO", "FRT"),
        "notes.txt": lines("MRK 1:{n} maoni"),
    }
    for name, text in files.items():
        (path := tmp_path / "my project" / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return tmp_path / "my project"


@pytest.mark.parametrize("packing", ["", "zip", "tar", "gztar", "xztar"])
def test_a_paratext_project(project, tmp_path, packing):
    source = shutil.make_archive(tmp_path / "packed", packing, project) if packing else project
    assert verses(source) == [*VERSES, "Mwisho"]


def test_a_lexicon_from_a_project(plm, project, tmp_path):
    assert plm("lexicon", project, "--lang", "swa", "--g2p", "letters", "--out", tmp_path / "lex")[0] == 0
    words = {line.split()[0] for line in (tmp_path / "lex").read_text(encoding="utf-8").splitlines()}
    assert " ".join(sorted(words)) == "akaona alikuja café mji mtu mwisho ng'ombe ni njema wake weupe wote"


def test_archives_have_a_limit(project, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to over"):
        verses(shutil.make_archive(tmp_path / "packed", "zip", project))


def test_archives_stay_in_their_folder(tmp_path):
    with tarfile.open(tmp_path / "bible.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo(str(tmp_path / "outside")), io.BytesIO())
    with pytest.raises(InputError, match="points outside"):
        verses(tmp_path / "bible.tar")
    assert not (tmp_path / "outside").exists()


def test_a_fault_in_an_archive_names_the_member(project, tmp_path):
    (project / "10LUK.SFM").write_bytes(b"\\id LUK\n\\v 1 caf\xe9")
    with pytest.raises(InputError, match=r"packed\.zip.10LUK\.SFM:2: not UTF-8"):
        verses(shutil.make_archive(tmp_path / "packed", "zip", project))


@pytest.mark.parametrize(
    ("text", "cause"), [('{"verses": [', "not JSON"), ('{"a": "b"}', "no verses"), (GLOSSARY, "no verses")]
)
def test_no_verses_is_an_error(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        verses(written(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "count", "words"),
    [
        ("text/swa/bible.xml.xz", 7853, 139028),
        ("text/zul/bible.xml.xz", 7975, 96747),
        ("text/ceb/bible.xml.xz", 31102, 860290 - 1),  # one is the style code |p
        ("text/tur/bible.xml.xz", 30182, 464404),
        ("text/ces/bible.xml.xz", 7946, 135461),
        ("text/tgl/bible.txt.xz", 31102, 825302),
        ("text/amh/bible.txt.xz", 7369, 93172),
        ("text/jav/bible.txt.xz", 7753, 204494),
        ("text/mon/bible.csv.xz", 3847, 47791),
        ("formats/usfm/web_ecc.usfm", 222, None),
        ("formats/usfm/web_rom.usfm", 434 - 1, None),  # 16:25 is only a footnote
        ("formats/bible/swa.osis.xml.xz", 7815 - 6, 138446 - 6),  # six hold only punctuation
        ("formats/bible/chr.usfx.xml.xz", 7957, None),
        ("formats/bible/BeaMRK.csv", 678, None),
        ("formats/bible/BeaMRK.txt", 678, None),
        ("formats/bible/amh_mark.json", 668 - 12, None),  # twelve are empty or a dash
    ],
)
def test_real_bibles(shared, name, count, words):
    found = verses(shared / "data" / name)
    assert len(found) == count
    assert words in (None, len(" ".join(found).split()))
    assert not any(mark in verse for verse in found for mark in ("¶", "strong=", "\\f", "\\w", "</"))


def test_real_prose_is_plain_text(shared):
    texts = list((shared / "data/text").glob("*/other.txt.xz"))
    assert len(texts) == 10 and all(map(is_plain_text, texts))
