from plm.scoring.confusions import confusions


def test_counts_and_shares():
    said = {"1": ["a", "b", "a"], "2": ["a", "a", "c"], "3": ["d"]}
    heard = {"1": ["x", "b", "x"], "2": ["a", "a", "c", "y"]}
    assert confusions(said, heard) == [("a", "x", 2, 0.5), ("", "y", 1, None), ("d", "", 1, 1.0)]
