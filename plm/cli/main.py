"""The `plm` command. It imports only the module of the command that was asked for."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from plm.errors import InputError
from plm.tasks.collector import spare_the_collector
from plm.tasks.torchrun import is_main

# Each is a module here with `configure(parser)` and `run(args)`; its docstring is its help.
COMMANDS = {
    "train": "train a model for a language from its recordings, texts and dictionary",
    "text": "print normalised sentences from plain text or a Bible",
    "lexicon": "make a pronunciation lexicon from texts and word lists",
    "import": "turn a speech corpus into Lhotse manifests",
    "lm": "train or score the language models of the default decoder",
    "ngram": "count every n-gram, write ARPA files, score text",
    "transcribe": "turn recordings into text, subtitles, ELAN or Praat files",
    "mark": "mark drafts as right, so that they are trained on",
    "convert": "write a transcript in another format, such as a FLEx text",
    "words": "list the words of corrected files that a model lacks, as LIFT",
    "next": "rank the unchecked segments by what correcting them would teach",
    "doubts": "list the checked segments that the model doubts, which are often slips",
    "share": "write a model as one file for a colleague, without its training sentences",
    "align": "time a known text in audio, and cut it into training utterances",
    "posteriors": "run an acoustic model over audio",
    "tune": "find the decoder's weights on a development set",
    "decode": "turn CTC posteriors into words and lattices",
    "stream": "decode frames as they arrive, with partial results",
    "lattice": "convert, prune and read the best paths of lattices",
    "rescore": "rescore lattices with another language model",
    "sweep": "rescore a decode directory, and score it at every LM weight",
    "score": "print the word error rate",
    "intent": "train or run a classifier of intents on sentences, lattices or audio",
    "stage": "run one stage of a recipe",
    "multilingual": "run the recipe that pools languages in one phoneme LM and adapts it",
    "snips": "run the recipe that finds intents in lattices of synthesised speech",
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    from plm.extras import left_out

    parser = argparse.ArgumentParser(
        prog="plm",
        description="Speech recognition for languages with a few hours of audio, a Bible and a word list.",
        epilog="Example: plm decode --help",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if list(argv[:1]) == [name]:
            try:
                module = importlib.import_module(f"plm.cli.{'import_' if name == 'import' else name}")
            except ModuleNotFoundError as error:
                parser.exit(1, f"plm {name}: {left_out(error)}\n")
            command.description = module.__doc__
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    from plm.extras import left_out

    if argv is None:  # the process is ours
        spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as every file that plm reads, whatever the locale
    args = _parse(sys.argv[1:] if argv is None else argv)

    from plm.files.guard import guarded  # here, since --help writes nothing

    log = logging.getLogger("plm")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO if is_main() else logging.ERROR)
    log.propagate = False
    try:
        with guarded():
            return args.run(args) or 0
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except InputError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = left_out(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except UnicodeEncodeError as error:  # a file name or an argument that the locale has no letters for
        if (encoding := sys.getfilesystemencoding()) == "utf-8":
            raise
        message = f"{error.object[:200]!r} cannot be written in this locale ({encoding}); set PYTHONUTF8=1"
    finally:
        log.handlers = []
        log.propagate = True
    print(f"plm {args.command}: {message}", file=sys.stderr)
    return 1
