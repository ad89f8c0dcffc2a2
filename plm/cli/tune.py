"""Find the decoder's weights on a development set, and write them for `plm decode --settings`.

Example:
  plm tune dev.npz dev.txt --tokens tokens.txt --lexicon lexicon.txt --lm lm --out settings.json
"""

import argparse

from plm.cli.decoder_options import add_decoder_options, add_jobs_option, open_decoder
from plm.files.guard import claim
from plm.files.signatures import SETTINGS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("posteriors", metavar="POSTERIORS.npz", help="one (frames, tokens) array per id")
    parser.add_argument("reference", metavar="REFERENCE", help="the true words, as a Kaldi text file")
    add_decoder_options(parser)
    add_jobs_option(parser)
    parser.add_argument("--out", required=True, metavar="SETTINGS", help="the JSON file to write")


def run(args: argparse.Namespace) -> None:
    from plm.acoustic.posteriors import read_posteriors
    from plm.pipeline.tune import tune
    from plm.text.transcripts import read_transcripts

    claim(args.out, SETTINGS)
    posteriors, references = read_posteriors(args.posteriors), read_transcripts(args.reference)
    with open_decoder(args) as decoder:
        tune(decoder, posteriors, references, jobs=args.jobs).write(args.out)
