"""The markup of Babel transcripts."""

import logging
from collections import Counter
from pathlib import Path

import regex

log = logging.getLogger(__name__)

_KNOWN = {
    "silence or noise": "<no-speech> <breath> <cough> <lipsmack> <laugh> <click> <ring> <dtmf> <int> <sta>",
    "speech that is not written out": "(()) <foreign> <overlap> <prompt> <hes>",
    "a cut or a change of speaker": "~ <male-to-female> <female-to-male>",
}

_TAG = regex.compile(r"<[^<>]*>|\(\(\s*\)\)|~")
# Round a mispronounced or doubtful word, and where a fragment breaks off.
_WORD_MARKS = "*()-"


def spoken_text(written: str, tags: Counter[str]) -> str:
    """The words alone. What was removed is added to `tags`."""
    tags.update("(())" if tag[0] == "(" else tag for tag in _TAG.findall(written))
    words = (word.strip(_WORD_MARKS) for word in _TAG.sub(" ", written).replace("_", " ").split())
    return " ".join(filter(None, words))


def report_markup(source: Path, tags: Counter[str]) -> None:
    unknown = tags.copy()
    for meaning, names in _KNOWN.items():
        if count := sum(unknown.pop(name, 0) for name in names.split()):
            log.info("%s: removed %d tags for %s", source, count, meaning)
    if unknown:
        listed = ", ".join(f"{tag[:40]} ({count})" for tag, count in unknown.most_common(20))
        log.warning("%s: removed %d kinds of unknown tag: %s", source, len(unknown), listed)
