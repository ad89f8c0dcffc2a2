from plm.files.accounting import Tally


def test_each_reason_gets_a_line_with_its_count_and_first_examples():
    tally, other = Tally(), Tally()
    tally.used["verses"] += 2
    tally.leave_out("headings", "The\nflood", "line 3")
    other.used.update(verses=1, words=9)
    other.leave_out("headings", "x" * 100)
    for word in ("1a", "2b", "3c", "4d"):
        other.leave_out("digits", word, times=2)
    tally.add(other)

    assert tally.describe_used() == "3 verses, 9 words"
    assert tally.describe_left_out("dropped") == [
        f"dropped 2: headings (line 3: The flood, {'x' * 60}…)",
        "dropped 8: digits (1a, 2b, 3c, …)",
    ]
    assert tally.by_reason()["digits"] == ["1a", "2b", "3c", "4d"]
