"""The Czech dialogue of the game Fish Fillets NG, from its data folder.

A line is `sound/SCENE/cs/ID.ogg`, and a Lua script in `script/SCENE` has its text. Its utterance is named
`SCENE-ID`. The speaker is the font in which the game shows it.
"""

from pathlib import Path

import regex

from plm.corpora.corpus import Corpus, ReadOptions
from plm.files.lines import read_text

_SCRIPTS = "script/*/*dialogs_cs.lua"
_STRING = r'\s*"((?:[^"\\]|\\.)*+)"\s*'
_LINE = regex.compile(rf"dialogId\({_STRING},{_STRING},{_STRING}\)\s*dialogStr\({_STRING}\)")
_ESCAPE = regex.compile(r"\\(.)")


def recognises(path: Path) -> bool:
    return any(path.glob(_SCRIPTS))


def read(folder: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(folder, options.needs_text)
    lines = {
        (script.parent.name, name): (font, text)
        for script in sorted(folder.glob(_SCRIPTS))
        for name, font, _, text in _LINE.findall(read_text(corpus.see(script)))
    }
    for audio in sorted(folder.glob("sound/**/cs/*.ogg")):
        scene, *within = audio.relative_to(folder / "sound").parts[:-2]
        font, text = lines.get((scene, audio.stem), ("", ""))
        key = f"{'_'.join([scene, *within])}-{audio.stem}"
        corpus.add_recording(key, audio)
        text = _ESCAPE.sub(lambda escape: " " if escape[1] == "n" else escape[1], text)
        corpus.add_utterance(key, key, text, speaker=font.removeprefix("font_") or None)
    return corpus
