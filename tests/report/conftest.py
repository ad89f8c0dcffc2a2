"""Text that each format might take for its own syntax, and a browser."""

import os
import shutil

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --mute-audio"
)


@pytest.fixture(scope="session")
def tricky():
    markup = "</script><script>window.broken=1</script> <!--<script> <b>x</b> &amp; ]]> {\\an8} --> a\\Nb"
    others = '$x$ $\\frac$ "q" it\'s =1+1 +a -b @c `d` r\\` *e* _f_ [g](h) a|b {{7*7}} t͡ʃɛ́ سلام'
    return [*markup.split(), *others.split()]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("no chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in _FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.implicitly_wait(30)
        yield browser
