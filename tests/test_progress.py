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
