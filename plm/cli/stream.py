"""Decode speech as its frames arrive on standard input, printing a line of JSON after each piece.

The input is .npy arrays of (frames, tokens), one after another, as numpy.save writes them to a pipe. A line
has the newly "settled" words, which never change; the "tentative" ones after them; the last 20 words as
"text"; and the "segments" that a pause has ended, with times and confidences. The last line has
"final": true, and all the words, as `plm decode` would give them.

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
    from plm.pipeline.outputs import describe_stream

    with open_decoder(args) as decoder:
        decoder.warm_up()  # or a fresh install would stall in the middle of the speech
        stream = decoder.stream(**call_time_words(args))
        for line in describe_stream(stream, read_piped_arrays(sys.stdin.buffer)):
            print(json.dumps(line, ensure_ascii=False), flush=True)
