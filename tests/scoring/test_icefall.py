from plm.scoring.alignment import Errors
from plm.scoring.icefall import write_results, write_summary

ERRS = """\
%WER = 66.67
Errors: 1 insertions, 2 deletions, 1 substitutions, over 6 reference words (3 correct)

PER-UTT DETAILS: corr or (ref->hyp)
u1:\ta (b c->x) d
u2:\ta (*->a')
u3:\t(b->*)

SUBSTITUTIONS: count ref -> hyp
1   c -> x

DELETIONS: count ref
2   b

INSERTIONS: count hyp
1   a'

PER-WORD STATS: word  corr tot_errs count_in_ref count_in_hyp
b   0 2 2 0
x   0 1 0 1
c   0 1 1 0
a'   0 1 0 1
d   1 0 1 1
a   2 0 2 2
"""


def test_results_worked_by_hand(tmp_path):
    references = {"u2": ["a"], "u1": ["a", "b", "c", "d"], "u3": ["b"]}
    write_results(tmp_path, "test-x", references, {"u1": ["a", "x", "d"], "u2": ("a", "a'")})
    assert (tmp_path / "errs-test-x.txt").read_text() == ERRS
    assert (tmp_path / "recogs-test-x.txt").read_text().splitlines()[2:] == [
        "u2:\tref=['a']",
        "u2:\thyp=['a', \"a'\"]",
        "u3:\tref=['b']",
        "u3:\thyp=[]",
    ]


def test_the_summary_has_the_best_first(tmp_path):
    write_summary(tmp_path, "test", {"greedy": Errors(3, 2), "wfst": Errors(3, 1)})
    assert (tmp_path / "wer-summary-test.txt").read_text() == "settings\tWER\nwfst\t33.33\ngreedy\t66.67\n"
