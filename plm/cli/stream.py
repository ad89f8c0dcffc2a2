"""Decode one utterance as its frames arrive on standard input, printing the words so far after each piece.

The input is .npy arrays of (frames, tokens), one after another, as numpy.save writes them to a pipe. Each
output line is a JSON object. The last has "final": true, and the words that `plm decode` would give.

Example:
  my-acoustic-model | plm stream --tokens tokens.txt --lexicon lexicon.txt --lm lm
"""

import argparse
import json
import sys

from plm.cli.decoder_options import add_decoder_options, add_word_options, call_time_words, open_decoder


def configure(parser: argparse.ArgumentParser) -> None:
    add_decoder_options(parser)
    add_word_options(parser)


def run(args: argparse.Namespace) -> None:
    from plm.acoustic.posteriors import read_piped_arrays
    from plm.pipeline.outputs import describe

    with open_decoder(args) as decoder:
        stream = decoder.stream(**call_time_words(args))
        for piece in read_piped_arrays(sys.stdin.buffer):
            stream.feed(piece)
            print(json.dumps({"final": False, "text": stream.so_far().text}, ensure_ascii=False), flush=True)
        print(json.dumps({"final": True} | describe(stream.finish()), ensure_ascii=False))
