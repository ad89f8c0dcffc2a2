"""No word of a Bible, text or dictionary vanishes: each is used, or counted under a reason.

Every word of a sample is unique. Those that must be used start with `ma`, those that must not with `zo`, and
those that a mutation leaves in doubt with `ki`.
"""

import csv
import io
import json
import os
import random
import re
import shutil

import pytest

from plm.corpora.bibles.sources import read_verses
from plm.corpora.columns import Wanted
from plm.files.accounting import Tally
from plm.lexicon.dictionaries import read_dictionaries
from plm.text.normalise import Normaliser
from tests.workbook import write_workbook

SEEDS = range(25 * int(os.environ.get("PLM_FUZZ", 1)))
WORD = re.compile(r"(?:ma|zo|ki)(?:[bdfgl][aeiou]){3}", re.IGNORECASE)
ODD_CELLS = ["", "{n} - {m}", "{n},{m}", "{n}—{m}", "{n} a", "0{n}-Mar", "{n}.", "({n})", "?", "v{n}", " {n}"]


class Sample(random.Random):
    def start(self):
        syllables = [c + v for c in "bdfgl" for v in "aeiou"]
        self.stems = iter(self.sample(range(25**3), 2000))
        self.spell = lambda n: syllables[n // 625] + syllables[n // 25 % 25] + syllables[n % 25]
        self.written = []
        return self

    def word(self, kind="ma"):
        self.written.append(kind + self.spell(next(self.stems)))
        return self.written[-1]

    def words(self, kind="ma"):
        return " ".join(self.word(kind) for _ in range(self.randint(2, 3)))

    def verse(self):
        forms = ["{} {}.", "{}, {}.", '"{}" {}.', '"{} {}.', '{} {}".', "{}; {}!"]
        return self.choice(forms).format(self.words(), self.words()).capitalize()

    def perhaps(self, *forms, kind="zo"):
        form = self.choice(forms)
        return form.replace("@", self.words(kind).capitalize()) if self.random() < 0.3 else ""


def bible_rows(s, second):
    rows = [[s.words("zo")] for _ in range(s.randrange(3))]
    rows.append(header := ["Book", "Chapter", "Verse", "Swahili" if second else "Text", *second])
    for n in range(1, 10):
        cell = s.choice(ODD_CELLS).format(n=n, m=n + 1) if n > 1 and s.random() < 0.4 else n
        place = ["", ""] if n > 1 and s.random() < 0.2 else ["Mark", 1]
        rows.append([*place, cell, s.verse(), *(s.words("zo") for _ in second)])
        if s.random() < 0.3:
            rows.append(s.choice([lambda: [], lambda: header, lambda: [s.words("zo").title()]])())
        if s.random() < 0.1:
            rows.append(["Mark", 1, "heading", s.words("zo")])
    return rows


def saved(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def table(s):
    return saved(bible_rows(s, s.choice([[], ["English"], ["Notes", "KJV"]])), s.choice(",;\t|"))


def typed_table(s):
    """No cell is quoted, so the text's commas and quotes stand bare."""
    separator = s.choice(",;\t|")
    rows = bible_rows(s, [])
    return "\n".join(
        separator.join(str(c).replace(",", "-") if i < 3 else c for i, c in enumerate(row)) for row in rows
    )


def usfm(s):
    asides = [r"\f + \ft @\f*", r"\x - \xt @\x*", "\n\\s1 @\n\\p", r"\fig @|src='a'\fig*", "\\f + @\n\\q1"]
    text = (
        s.perhaps("@\n") + f"\\id MRK {s.words('zo')}\n\\ip {s.words('zo')}\n\\c 1\n" + s.perhaps("\\p @\n")
    )
    for n in range(1, 8):
        text += f"\\v {s.choice([n, f'{n}-{n + 1}', f'{n}a', ''])} {s.verse()} {s.perhaps(*asides)} "
        text += s.perhaps(r"\zodd @\zodd*", r"\nd @", r'\w @|lemma="x"\w*', "\\q2 @", kind="ma")
        text += s.perhaps(r"\w a|@", r"\f @", r"\s @", r"\esb @", kind="ki") + "\n"
    return text + s.perhaps("\\id GLO\n\\c 1\n\\v 1 @")


def xml(s):
    root, verse, asides = s.choice(
        [
            (
                "usx",
                '<verse number="{n}"/>{text}<verse eid="e"/>',
                ["<note>@</note>", '<para style="s1">@</para>'],
            ),
            ("usfx", '<v id="{n}"/>{text}<ve/>', ["<f>@</f>", "<s>@</s>"]),
            ("osis", "<verse>{text}</verse>", ["<note>@</note>", "<title>@</title>"]),
            ("XMLBIBLE", '<VERS vnumber="{n}">{text}</VERS>', ["<NOTE>@</NOTE>", "<CAPTION>@</CAPTION>"]),
            ("cesDoc", '<seg type="verse">{text}</seg>', ["<note>@</note>"]),
        ]
    )
    texts = (f"{s.verse()} {s.perhaps(*asides)} {s.perhaps('<odd>@</odd>', kind='ma')}" for _ in range(6))
    body = (verse.format(n=n, text=text) + s.perhaps("@", "<odd>@</odd>") for n, text in enumerate(texts, 1))
    return f"<{root}>{s.perhaps('<header>@</header>')}{' '.join(body)}</{root}>"


def json_records(s):
    key, other = s.choice([("text", "note"), ("swahili", "english"), ("content", "title")])
    verses = []
    for n in range(1, 7):
        text = s.verse() + s.perhaps("<sup>@</sup>", "<RF>@<Rf>")
        verses.append({"verse": s.choice([n, f"{n}-{n + 1}", "", None]), key: text})
        if s.random() < 0.5:
            verses[-1] |= {other: s.words("zo"), "more": [{"deep": s.words("zo")}]}
        if s.random() < 0.2:
            verses.append({"type": "heading", "text": s.words("zo")})
    return json.dumps({"info": {"about": s.words("zo")}, "remark": s.words("zo"), "verses": verses})


def verse_per_line(s):
    lines = [s.perhaps("@")]
    for n in range(1, 16):
        lines.append(
            f"MRK 1:{s.choice([n, n, f'{n} - {n}', f'{n}a'])} {s.verse()}{s.perhaps('<note>@</note>')}"
        )
        lines.append(
            s.perhaps("  @", kind="ma") if n % 7 == 0 else s.perhaps("@", "# @") if n % 7 == 3 else ""
        )
    return "\n".join(lines)


def parallel_text(s):
    rows = [
        ["English", "Swahili"],
        *([s.words("zo"), s.choice([s.verse, lambda: "n/a"])()] for _ in range(8)),
    ]
    return s.perhaps("@\n", "# @\n") + saved(rows, s.choice("\t;"))


def check(s, used, tally):
    found = {word.lower() for word in WORD.findall(used)}
    items = (item.what for items in tally.left_out.values() for item in items)
    counted = {word.lower() for word in WORD.findall(" ".join(items))}
    assert set(s.written) - found - counted == set()
    assert {word for word in s.written if word.startswith("ma")} - found == set()
    assert {word for word in found if word.startswith("zo")} == set()


def check_verses(s, path):
    verses = list(read_verses(path, Wanted("swa"), tally := Tally()))
    check(s, " ".join(verse.text for verse in verses), tally)


@pytest.mark.parametrize(
    "write", [table, typed_table, usfm, xml, json_records, verse_per_line, parallel_text]
)
def test_bibles_and_texts(tmp_path, write):
    for seed in SEEDS:
        (tmp_path / "text").write_text(write(s := Sample(seed).start()), encoding="utf-8")
        check_verses(s, tmp_path / "text")


def test_workbooks(tmp_path):
    for seed in SEEDS:
        s = Sample(seed).start()
        about, rows = [[s.words("zo")]], bible_rows(s, ["English"])
        check_verses(s, write_workbook(tmp_path / "a.xlsx", about=about, Mark=rows))


def test_an_archive_counts_its_books_and_its_other_files(tmp_path):
    s = Sample(0).start()
    (folder := tmp_path / "bible").mkdir()
    (folder / "a.usfm").write_text(usfm(s), encoding="utf-8")
    (folder / "b.usfm").write_text(usfm(s).replace("MRK", "LUK"), encoding="utf-8")
    shutil.copy(folder / "a.usfm", folder / "c.usfm")
    (folder / "notes.docx").touch()
    check_verses(s, path := tmp_path / shutil.make_archive(tmp_path / "packed", "zip", folder))
    list(read_verses(path, tally=(tally := Tally())))
    assert tally.by_reason()["copies of other files"] == ["c.usfm"]
    assert tally.by_reason()["files that are backups or not USFM"] == ["notes.docx"]


def headword(s):
    """Return what is typed for a headword, and for its pronunciation."""
    word = s.word()
    typed = word + s.perhaps(" (@)", " [@]", " - @", " (@") + s.choice(["", "", ", n/a"])
    ipa = s.choice([f"/{word}/", f"'{word}", f"[{word}]", word, "?", "TBD", "n/a", ""])
    return typed, ipa + (s.perhaps(" (@)", "; @") if word in ipa else "")


def dictionary_table(s):
    rows = [[s.words("zo")] for _ in range(s.randrange(2))] + [["Gloss", "Word", "IPA", "POS"]]
    for _ in range(8):
        rows.append([s.choice(['"{}', "{}", '{}"', "{},\nx"]).format(s.words("zo")), *headword(s)])
        rows += [[], [s.word("zo")]] if len(rows) % 5 == 3 else []
        rows += (
            [[s.words("zo"), s.word("zo"), "", "suffix"], ["", f"-{s.word('zo')}"]]
            if s.random() < 0.2
            else []
        )
    return saved(rows, s.choice(",;"))


def toolbox(s):
    text = s.perhaps("\\_sh @\n")
    for _ in range(8):
        text += "\\lx {}\n\\ph {}\n".format(*headword(s)) + s.perhaps("\\de @\n", "\\odd a\n@\n", "\\xv @\n")
        text += s.perhaps("\\se @\n", "\\va @\n", kind="ma") + s.perhaps("\\lx @\n\\ps suffix\n")
    return text


def lift(s):
    def form(tag, text, lang="swa"):
        return f'<{tag}><form lang="{lang}"><text>{text}</text></form></{tag}>'

    text = s.perhaps("<header>@</header>")
    for word, ipa in (headword(s) for _ in range(8)):
        text += f"<entry>{form('lexical-unit', word)}{form('pronunciation', ipa, 'swa-fonipa')}"
        text += s.perhaps(form("sense", "@"), form("variant", "@", "eng"), "<odd>@</odd>") + "</entry>"
        text += s.perhaps(f'<entry dateDeleted="2020">{form("lexical-unit", "@")}</entry>')
    return f"<lift>{text}</lift>"


def kaldi(s):
    words = [s.word() for _ in range(20)]
    lines = (f"{word} {' '.join(word)}{s.perhaps(' (@)', ' # @')}\n{s.perhaps(';;; @')}" for word in words)
    return "\n".join(lines) + f"\n<{s.word('zo')}> SPN"


def cmu(s):
    return "\n".join(
        f"{s.word().upper()}{s.choice(['', '(2)'])}  M AA1{s.perhaps(' # @')}" for _ in range(20)
    )


def babel(s):
    lines = (f'{s.word()}\t" m a . b a{s.choice(["", "\tm a . d a"])}{s.perhaps(" (@)")}' for _ in range(20))
    return "\n".join(lines) + f"\n<{s.word('zo')}>\ta"


@pytest.mark.parametrize("write", [dictionary_table, toolbox, lift, kaldi, cmu, babel])
def test_dictionaries(tmp_path, write):
    for seed in SEEDS:
        (path := tmp_path / "words").write_text(write(s := Sample(seed).start()), encoding="utf-8")
        lexicon = read_dictionaries([path], Normaliser("swa"), tally=(tally := Tally()))
        spoken = ["".join(phones) for variants in lexicon.values() for phones in variants]
        check(s, " ".join([*lexicon, *spoken]), tally)
        assert set(lexicon) <= set(s.written)
        assert all(re.fullmatch(r"\w+", one) for one in spoken)
        assert write in (cmu, babel) or set(spoken) <= set(lexicon)
