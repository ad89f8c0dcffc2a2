import csv
import gzip
import io
import math

import numpy as np
import pytest

from plm.errors import InputError
from plm.intent.rows import read_examples, read_labels, text_lattice
from plm.lattice.nodes import MAX_NODES
from plm.lattice.paths import best_path, path_words
from tests.lattice.formats.test_node_list import GOOD, distribution

PLF = "((('a', -0.1, 1),('b', -2.4, 1),),(('c', 0, 1),),)"
ROWS = [("1", 'Play "it", now; é', "Play"), ("2", GOOD, "Play"), ("3", PLF, "Spell out"), ("4", "hi", "")]
READ = [("1", "play it now é", "Play"), ("2", "play", "Play"), ("3", "a c", "Spell out"), ("4", "hi", None)]


def table(rows=ROWS, header=("id", "text", "label"), **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(content):
        path, faults = tmp_path / "a table.csv", []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_examples([path], faults)
        rows = [(x.id, " ".join(path_words(x.lattice, best_path(x.lattice))), x.label) for x in found]
        return rows, [fault.removeprefix(f"{path}:") for fault in faults]

    return run


SAVED = {
    "plain": table(),
    "windows": "\ufeff" + table(lineterminator="\r\n"),
    "semicolons": "sep=;\n" + table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "unquoted tabs": "id\ttext\tlabel\n" + "\n".join(map("\t".join, ROWS)).replace("Play ", '"Play '),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "other columns": table([(c, "a,\nb", b, a) for a, b, c in ROWS], (" Intent", "Notes", "TEXT ", "Utt ID")),
    "blank rows": "My data,,\n\n" + table().replace("\n", ",\n,,\n\n"),
    "joined": table(ROWS[:2]) + "\ufeff" + table(ROWS[2:]),
    "line breaks": table([(a, b.replace(", now", ",\nnow"), c) for a, b, c in ROWS]),
    "decomposed": table().replace("é", "e\u0301"),
    "long cell": table([(a, b.replace("],[", "]," + " " * 200_000 + "["), c) for a, b, c in ROWS]),
    "compressed": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(read, form):
    assert read(SAVED[form]) == (READ, [])


def test_only_the_text_is_needed(read):
    assert read("text\nyes, please\n\nno\n") == ([("2", "yes please", None), ("4", "no", None)], [])
    with pytest.raises(InputError, match="has no `text` column"):
        read("1,hello,Greet\n")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,,A", "the sentence is empty"),
        ("x,?!,A", "the sentence is empty"),
        ('x,"[],[]",A', "the lattice is empty"),
        ("x,(),A", "the lattice is empty"),
        ("x,\"[('<s>', 0, 0, 0), ('</s>', 0, 0, 0)],[(0, 1)]\",A", "the lattice is empty"),
        ("x,hello", "expected 3 columns, found 2"),
        ("x,yes, please,A", "expected 3 columns, found 4"),
        ('x,"hello,A', "a quote is unclosed"),
        (f'x,"{GOOD[:70]}', "a quote is unclosed"),
        (f'x,"{GOOD[:70]}",A', "the lattice is cut short"),
        pytest.param(f"x,{'a ' * MAX_NODES},A", "the lattice has over", id="long"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_go_on(read, row, cause):
    rows, [fault] = read(table(ROWS[:1]) + row + "\n" + table(ROWS[1:]).partition("\n")[2])
    assert rows == READ
    assert fault.startswith(f"3: id 'x': {cause}")


def test_two_stray_quotes_swallow_nothing(read):
    rows, [fault] = read('id,text,label\n1,"play,A\n2,stop,B\n3,a 12",C\n')
    assert rows == [("2", "stop", "B"), ("3", "a 12", "C")]
    assert fault.startswith("2: id '1': a quote")


@pytest.mark.parametrize("seed", range(30))
def test_a_stray_quote_costs_at_most_its_own_row(read, seed):
    rng = np.random.default_rng(seed)
    lines = table([(n, ROWS[rng.integers(4)][1], "A") for n in range(12)]).splitlines()
    damaged = set(rng.integers(12, size=3).tolist())
    for n in damaged:
        at = rng.integers(len(lines[n + 1]) + 1)
        lines[n + 1] = f'{lines[n + 1][:at]}"{lines[n + 1][at:]}'
    rows, faults = read("\n".join(lines))
    assert len(rows) + len(faults) == 12
    assert {key for key, _, _ in rows} >= {str(n) for n in range(12) if n not in damaged}


@pytest.mark.parametrize("whole", [GOOD, PLF])
def test_no_piece_of_a_lattice_is_a_sentence(whole):
    for piece in [whole[:n] for n in range(1, len(whole))] + [whole[n:] for n in range(1, len(whole))]:
        with pytest.raises(InputError):
            text_lattice(piece.strip(), "here")


@pytest.mark.parametrize("text", ["[noise] play", "((unclear)) play", "(please) play", "play 'one', 2, 3"])
def test_brackets_alone_make_no_lattice(text):
    assert "play" in {label.word for label in text_lattice(text, "here").labels}


def test_plf_of_logs_or_of_probabilities():
    for a, b in [(0.75, 0.25), (math.log(0.75), math.log(0.25))]:
        found = distribution(text_lattice(f"((('a', {a}, 1),('b', {b}, 1),),)", "here"))
        assert found == pytest.approx({("a",): 0.75, ("b",): 0.25})


def test_without_faults_the_first_is_raised(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text\n7,\n")
    with pytest.raises(InputError, match=r"a\.csv:2: id '7': the sentence is empty"):
        read_examples(path)


@pytest.mark.parametrize("content", ["a Play\n\nb\tSpell out\nc\n", "Label;ID\nPlay;a\nSpell out;b\n;c\n"])
def test_labels(tmp_path, content):
    (path := tmp_path / "labels").write_text(content)
    assert read_labels(path) == {"a": "Play", "b": "Spell out"}
