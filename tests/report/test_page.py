import shutil

import numpy as np
import pytest

from plm.lattice.build import sentence_lattice
from plm.lattice.word import Word
from plm.report.audio import clip
from plm.report.blocks import Chart, Heading, Panels, Series, Table, Utterances
from plm.report.page import write_page
from plm.report.utterances import entry

ARABIC = ["كتب", "الولد", "درسا"]


def spoken(key, said, heard):
    words = [Word(word, i / 2, i / 2 + 0.4, 0.9, (), (word,)) for i, word in enumerate(heard)]
    return entry(key, said, words, sentence_lattice(heard), 1.0)


@pytest.fixture(scope="module")
def path(tmp_path_factory, tricky):
    entries = [
        spoken(tricky[0], ["other"], tricky),
        spoken("arabic", ARABIC, ARABIC),
        spoken("mute", ["a"], []),
    ]
    entries += [spoken(f"u{n}", ["a", f"w{n}"], ["a", f"w{n}"]) for n in range(200)]
    time = np.arange(16_000) / 16_000
    entries[0][1]["audio"] = clip(np.sin(2 * np.pi * 440 * time) * (time >= 0.5))
    series = [Series(name, [(1, 2.0), (2, 1.0)]) for name in ("_f_", tricky[0], "$\\frac$")]
    table = Table(["Word"], [[word] for word in tricky], spoken=1)
    blocks = [Heading(tricky[0]), Panels([Chart("$x$", "a", "b", series), table]), Utterances(entries)]
    path = tmp_path_factory.mktemp("my pages") / "report.html"
    write_page(path, tricky[1], blocks, private_title=tricky[0])
    return path


@pytest.fixture
def page(browser, path):
    browser.get(path.as_uri())
    yield browser
    assert browser.get_log("browser") == []
    assert {*fetched(browser)} <= {(path.parent / "report-private/speech.js").as_uri()}


def fetched(page):
    return page.execute_script("return performance.getEntriesByType('resource').map(x => x.name)")


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)", selector
    )


def click(page, selector):
    element = page.find_element("css selector", selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def test_text_stays_text(page, tricky):
    click(page, "summary")
    page.find_element("css selector", ".lattice")
    assert page.title == tricky[0] and not page.execute_script("return window.broken")
    assert texts(page, ".find") == texts(page, "[open] summary ins") == tricky
    assert texts(page, ".aligned ins") == texts(page, ".lattice text:not(.share)") == tricky
    assert {"$x$", "$\\frac$", "_f_", tricky[0]} < set(texts(page, "figure text"))


def test_audio_decodes_in_step_and_a_word_plays_its_stretch(page):
    page.execute_script(
        "const start = AudioBufferSourceNode.prototype.start;"
        "AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {"
        "  const onset = this.buffer.getChannelData(0).findIndex(x => x > 0.3) / this.buffer.sampleRate;"
        "  document.body.dataset.played = [onset - offset, seconds];"
        "  start.call(this, when, offset, seconds) }"
    )
    click(page, "summary")
    page.find_element("css selector", ".wave path")
    click(page, ".aligned button:nth-of-type(2)")  # from 0.5 s, where the tone starts, to 0.9 s
    played = page.find_element("css selector", "[data-played]").get_attribute("data-played")
    assert [*map(float, played.split(","))] == pytest.approx([0.06, 0.52], abs=0.005)


def test_utterances_are_drawn_lazily_searched_and_sorted(page):
    assert len(texts(page, "details")) == 25 and not texts(page, ".lattice")
    click(page, "#more")
    assert len(texts(page, "details")) == 125
    click(page, "option[value=id]")
    page.find_element("id", "search").send_keys("W19")
    assert texts(page, ".about bdi:first-child") == ["u19", *(f"u{n}" for n in range(190, 200))]
    click(page, ".find")
    assert texts(page, "#count") == ["1 of 203 utterances"]


def test_arabic_runs_from_the_right_and_a_narrow_screen_holds_the_page(page):
    page.set_window_size(500, 800)
    page.find_element("id", "search").send_keys("arabic")
    click(page, "summary")
    for selector in (".lattice rect", ".text > span", ".aligned > :not(.names)"):
        first, second, third = (x.rect["x"] for x in page.find_elements("css selector", selector))
        assert first > second > third
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_the_page_says_which_folder_is_private(page):
    assert texts(page, ".notice:not([hidden]) :is(code, b)") == ["report-private", "That folder is private."]
    assert not texts(page, ".withheld")


def test_the_file_holds_nothing_that_was_said(path):
    sent, kept = path.read_text("utf-8"), (path.parent / "report-private/speech.js").read_text("utf-8")
    for secret in (*ARABIC, "t͡ʃɛ́", '"u199"', "w199", '"mp3"'):
        assert secret in kept and secret not in sent
    assert "my pages" not in sent


@pytest.mark.parametrize("beside_another", [False, True])
def test_sent_alone_it_says_what_is_missing(browser, path, tmp_path, tricky, beside_another):
    if beside_another:
        write_page(tmp_path / "report.html", "other", [Utterances([spoken("u", ["a"], ["a"])])])
    shutil.copy(path, tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    assert browser.title == tricky[1] and "$x$" in texts(browser, "figure text")
    assert len(texts(browser, ".withheld")) == 2 and not texts(browser, "details, input, .find")
    [notice] = texts(browser, ".notice:not([hidden])")
    assert "missing here" in notice
    assert all("ERR_FILE_NOT_FOUND" in line["message"] for line in browser.get_log("browser"))


def test_a_page_that_quotes_nobody_needs_no_folder(tmp_path):
    write_page(tmp_path / "report.html", "figures", [Table(["Words"], [["7"]])])
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert "<script" not in (tmp_path / "report.html").read_text("utf-8")
