"""The options that `plm decode`, `plm stream` and `plm tune` share."""

import argparse
import math
from typing import TYPE_CHECKING, Any

from plm.errors import InputError
from plm.ngram.options import ANY_LM

if TYPE_CHECKING:
    from plm.pipeline.decoder import Decoder


def add_decoder_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tokens", required=True, help="the acoustic model, or a file of its tokens")
    add("--lexicon", help="`word phone phone …` lines; a letter or sentencepiece model needs none")
    add("--lm", help=ANY_LM)
    add(
        "--method",
        default="fused",
        metavar="M",
        help="fused (the default), targeted, open, wfst, graph or greedy",
    )
    add("--settings", help="a file from `plm tune`")
    add(
        "--beam",
        type=float,
        metavar="X",
        help="hypotheses kept per frame; for wfst and graph, k2's beam in nats",
    )
    add("--blank", metavar="TOKEN", help="the blank's symbol or column, if the model does not show it")
    add(
        "--frame-seconds",
        type=float,
        metavar="S",
        help="a frame's length (default: what `plm posteriors` stored, what the model states, or 0.02)",
    )
    add("--graph", metavar="DIR", help="for wfst and graph: a graph that a recipe has built already")


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="cores to use (default: 1)")


def add_word_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--hot-words", metavar="FILE", help="words and phrases to favour, one a line, with any bonus in nats")
    add("--new-words", metavar="LEXICON", help="more lexicon entries; nothing needs to be rebuilt")


def call_time_words(args: argparse.Namespace) -> dict[str, Any]:
    from plm.lexicon.entries import read_lexicon
    from plm.pipeline.hot_words import read_hot_words

    return {
        "hot_words": read_hot_words(args.hot_words) if args.hot_words else {},
        "new_words": read_lexicon(args.new_words) if args.new_words else {},
    }


def _frame_seconds(args: argparse.Namespace) -> float | None:
    from plm.acoustic.posteriors import read_posteriors

    if args.frame_seconds is not None:
        return args.frame_seconds
    return read_posteriors(args.posteriors).stored_frame_seconds if "posteriors" in args else None


def open_decoder(args: argparse.Namespace) -> "Decoder":
    from plm.pipeline.decoder import Decoder

    if args.beam is not None and not 0 < args.beam < math.inf:
        raise InputError(f"--beam must be a positive number, not {args.beam}")
    blank = int(args.blank) if args.blank and args.blank.removeprefix("-").isdecimal() else args.blank
    decoder = Decoder(
        args.tokens,
        args.lexicon,
        args.lm,
        method=args.method,
        settings=args.settings,
        blank=blank,
        frame_seconds=_frame_seconds(args),
        graph=args.graph,
    )
    if args.beam:
        decoder.settings = decoder.backend.with_beam(decoder.settings, args.beam)
    return decoder
