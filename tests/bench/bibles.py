"""CPU seconds to turn a Bible into sentences and into phones, and to read it in each format at two sizes.

Example: python tests/bench/bibles.py ceb=cebuano.xml tur=turkish.xml
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

from plm.corpora.texts import read_raw_sentences

# What comes before the verses, how one is written, and what comes after.
FORMATS = {
    "USFM": ("\\id GEN\n", lambda n, text: f"\\v {n} {text}\\f + \\ft note\\f*", ""),
    "USFM, every word tagged": (
        "\\id GEN\n",
        lambda n, text: f"\\v {n} " + " ".join(f'\\w {word}|strong="H1"\\w*' for word in text.split()),
        "",
    ),
    "OSIS": ("<osis>", lambda n, text: f'<verse sID="{n}"/>{escape(text)}<verse eID="{n}"/>', "</osis>"),
    "JSON": ("", lambda n, text: json.dumps({"verse": n, "text": text}), ""),
    "table": ("", lambda n, text: f"GEN\t1\t{n}\t{text}", ""),
    "verse per line": ("", lambda n, text: f"GEN 1:{n} {text}", ""),
}


def command_seconds(*args):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([Path(sys.executable).with_name("plm"), *args], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def reading_seconds(verses, form, path):
    head, write, tail = FORMATS[form]
    body = "\n".join(write(index % 30 + 1, text) for index, text in enumerate(verses))
    path.write_text(head + body + tail, encoding="utf-8")
    started = time.process_time()
    assert sum(1 for _ in read_raw_sentences(path)) == len(verses)
    return time.process_time() - started


def main(bibles):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        for lang, path in bibles:
            text = command_seconds("text", path, "--lang", lang)
            lexicon = command_seconds("lexicon", path, "--lang", lang, "--out", out)
            print(f"{lang}: plm text {text:.1f} s, plm lexicon {lexicon:.1f} s")
        verses = list(read_raw_sentences(bibles[0][1]))
        for form in FORMATS:
            tenth, whole = (reading_seconds(part, form, out) for part in (verses[::10], verses))
            print(f"{form}: a tenth {tenth:.2f} s, whole {whole:.2f} s")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([argument.split("=", 1) for argument in sys.argv[1:]])
