"""Lists what a decoder compiles, by watching one at work: python -m tests.pipeline.precompiled"""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import numpy as np

import plm
from plm import jit
from plm.jit_types import describe
from plm.pipeline import precompile

TOKENS = [" ", "d", "g", "o", ""]
ARPA = (
    "\\data\\\nngram 1=5\nngram 2=2\n\n"
    "\\1-grams:\n-2\t<unk>\n-99\t<s>\t-0.1\n-0.6\t</s>\n-0.5\tgo\t-0.1\n-0.5\tdo\n\n"
    "\\2-grams:\n-0.3\t<s> go\n-0.3\tgo do\n\n\\end\\\n"
)


@contextmanager
def watching():
    """Yield a dictionary of what is compiled or loaded in the block, each with the bytes of its code."""
    seen, real = {}, jit._Compiled.compile

    def watched(self, types):
        entry_point = real(self, types)
        if not self.targetoptions.get("no_cpython_wrapper"):
            stored = self.stored(types)
            seen[self.name, json.dumps([describe(kind) for kind in types])] = (
                stored.stat().st_size if stored else 0
            )
        return entry_point

    with mock.patch.object(jit._Compiled, "compile", watched):
        yield seen


def use_fully(decoder):
    """Make every kind of call, on every kind of input."""
    rng = np.random.default_rng(0)
    babble = np.log(rng.dirichlet(np.ones(len(TOKENS)), 3000))  # enough for the search to collect garbage
    pause = np.tile(np.float32([0, 0, 0, 0, 20]), (200, 1))
    short = babble[:30]
    frozen = short.astype(np.float32)
    frozen.flags.writeable = False
    inputs = [short.astype(kind) for kind in ("f2", "f4", "f8", ">f4", "i8")]
    inputs += [
        frozen,
        np.asfortranarray(frozen),
        frozen[::2],
        np.exp(short),
        short.tolist(),
        short[:0],
        pause,
    ]
    long = np.concatenate([babble, pause, short])
    results = [
        *map(decoder, [*inputs, long]),
        *decoder.decode_batch(np.stack([short, short]), [9, 30], jobs=2),
    ]
    if decoder.method != "greedy":
        words = {"hot_words": {"dog": 3, "go do": 2}, "new_words": {"God": ["g o d"]}}
        results.append(decoder(short, **words))
        for stream in (decoder.stream(), decoder.stream(**words)):
            for piece in (short[:1], *inputs, long):
                stream.feed(piece)
                stream.update()
            stream.set_words(hot_words={"good dog": -1})
            stream.feed(short)
            results += [stream.so_far(), stream.finish()]
    for result in results:
        assert (
            result.words is not None and result.nbest(5) and result.score < np.inf and result.text is not None
        )


def observe(folder):
    """Return the list's entries. This process may have run no compiled code yet.

    First come those that a first result may have to wait for. They are in the reverse order of their use,
    so that workers and the decoder's own process meet in the middle. Then come the slowest to compile.
    """
    (folder / "lm.arpa").write_text(ARPA, encoding="utf-8")
    with mock.patch.object(precompile, "stand_ins", {}):
        with watching() as common:
            use_fully(plm.Decoder(TOKENS, method="greedy"))
        with watching() as loading:
            decoder = plm.Decoder(TOKENS, lm=folder / "lm.arpa")
        with watching() as search:
            use_fully(decoder)
            use_fully(plm.Decoder(TOKENS))
    sizes = common | loading | search
    first = [*(key for key in sizes if resolve_name(key[0]).is_vectorised), *reversed(loading)]
    keys = dict.fromkeys([*first, *sorted(sizes, key=sizes.get, reverse=True)])
    return [[key[0], key not in common, json.loads(key[1])] for key in keys]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = [json.dumps(entry, separators=(",", ":")) for entry in observe(Path(folder))]
    precompile.LIST.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
