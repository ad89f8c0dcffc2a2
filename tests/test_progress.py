import logging

from plm import progress


def test_a_line_comes_only_after_the_interval(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    report = progress.Progress(logging.getLogger("plm.test"), 10)
    with caplog.at_level(logging.INFO):
        for now[0] in range(1, 30):
            report("at %d", now[0])
    assert caplog.messages == ["at 11", "at 22"]


def test_the_time_left_follows_from_the_work_of_this_run(monkeypatch, caplog):
    now = [100.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    report = progress.Progress(logging.getLogger("plm.test"), 10, done=0.5)
    with caplog.at_level(logging.INFO):
        for now[0], done in ((120, 0.501), (172, 0.505), (220, 0.6), (340, 0.95), (400, 1)):
            report("at %d%%", 100 * done, done=done, at_most=done == 0.6)
    assert caplog.messages == [
        "at 50%",
        "at 50%; about 2.0 h left",
        "at 60%; at most 8 min left",
        "at 95%; about 25 s left",
        "at 100%",
    ]
