"""Print the word error rate as Kaldi does: %WER 12.37 [ 12 / 97, 1 ins, 2 del, 9 sub ]

Both files hold one utterance a line: an id, then its words. An utterance that HYP lacks counts as deleted.
Words are compared as written, unless --lang or --orthography asks for them to be normalised.

Examples:
  plm score test.txt hyp.txt
  plm score test.txt hyp.txt --baseline greedy.txt --vocabulary lm_text.txt
"""

import argparse
import logging
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from plm.cli.orthography import add_orthography, asks_to_normalise, normaliser_from
from plm.errors import InputError
from plm.files.guard import claim
from plm.files.signatures import SCORES

if TYPE_CHECKING:
    from plm.scoring.alignment import Errors
    from plm.scoring.rates import Transcripts
    from plm.text.normalise import Normaliser


log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REFERENCE", help="what was said")
    parser.add_argument("hypothesis", metavar="HYP", help="what was recognised")
    parser.add_argument(
        "--sclite", action="store_true", help="align by sclite's weights, not by fewest errors"
    )
    parser.add_argument("--cer", action="store_true", help="count characters, and the spaces between words")
    parser.add_argument("--interval", action="store_true", help="add a 95%% bootstrap interval")
    parser.add_argument("--baseline", metavar="HYP", help="add the difference from another system's output")
    parser.add_argument("--vocabulary", metavar="TEXT", help="add the recall of words that this text lacks")
    parser.add_argument("--details", metavar="DIR", help="write icefall's recogs, errs and wer-summary files")
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.files.lines import read_lines
    from plm.scoring.alignment import Errors
    from plm.scoring.bootstrap import difference_interval, rate_interval
    from plm.scoring.icefall import write_results, write_summary
    from plm.scoring.rates import unseen_recall
    from plm.scoring.words import ScoredWords
    from plm.text.normalise import TRANSCRIPTS
    from plm.text.unspaced import LONG_WORD, mean_length
    from plm.text.words import split_words

    if args.cer and args.details:
        raise InputError("--details lists errors of words, so it does not go with --cer; score twice")
    declared = normaliser_from(args) if asks_to_normalise(args) else None
    paths = [args.reference, args.hypothesis, *filter(None, [args.baseline])]
    sources = [TRANSCRIPTS, "", ""][: len(paths)]
    files = [
        _read(path, declared and declared.for_source(source))
        for path, source in zip(paths, sources, strict=True)
    ]
    texts = [(source, [*file.values()]) for source, file in zip(sources, files, strict=True)]
    split = ScoredWords(declared, texts) if declared else lambda line, _="": split_words(line)
    references, hypotheses, *others = (
        {key: split(line, source) for key, line in file.items()}
        for source, file in zip(sources, files, strict=True)
    )
    if not any(references.values()):
        raise InputError(f"{args.reference}: holds no words; each line needs an id, then the words")
    uncut = [mean_length(chain.from_iterable(side.values())) > LONG_WORD for side in (references, hypotheses)]
    if uncut[0] != uncut[1]:
        log.warning("only one of the two files has spaces between words; give --lang to cut both alike")
    errors = _score(references, hypotheses, args.hypothesis, args)
    total = sum(errors, Errors())
    lines = [total.line("CER" if args.cer else "WER")]
    if args.interval:
        _, low, high = rate_interval(errors)
        lines.append(f"95% interval [ {low:.2f}, {high:.2f} ]")
    if args.baseline:
        baseline = _score(references, others[0], args.baseline, args)
        value, low, high = difference_interval(errors, baseline)
        lines.append(f"difference from the baseline {value:+.2f}, 95% interval [ {low:+.2f}, {high:+.2f} ]")
    if args.vocabulary:
        vocabulary = {word for _, line in read_lines(args.vocabulary) for word in split(line)}
        recall = unseen_recall(references, hypotheses, vocabulary)
        rate = "n/a" if recall.rate is None else f"{recall.rate:.2f}"
        lines.append(f"unseen-word recall {rate} [ {recall.found} / {recall.total} ]")
    if args.details:
        setting = Path(args.hypothesis).stem
        name = f"{Path(args.reference).stem}-{setting}"
        for kind in ("recogs", "errs", "wer-summary"):
            claim(Path(args.details, f"{kind}-{name}.txt"), SCORES)
        write_results(args.details, name, references, hypotheses, sclite=args.sclite)
        write_summary(args.details, name, {setting: total})
    print(*lines, sep="\n")


def _read(path: str, normaliser: "Normaliser | None") -> dict[str, str]:
    """Read each utterance's line. With a normaliser, that is only what was spoken."""
    from plm.text.markup import Markup
    from plm.text.transcripts import read_transcripts

    lines = {key: " ".join(words) for key, words in read_transcripts(path).items()}
    if not normaliser:
        return lines
    markup = Markup(lines.values(), normaliser)
    return {key: markup.read(line).text for key, line in lines.items()}


def _score(
    references: "Transcripts", hypotheses: "Transcripts", path: str, args: argparse.Namespace
) -> "list[Errors]":
    from plm.scoring.rates import spelt, utterance_errors

    if args.cer:
        references, hypotheses = spelt(references), spelt(hypotheses)
    errors = utterance_errors(references, hypotheses, sclite=args.sclite, source=path)
    if missing := [key for key in references if key not in hypotheses]:
        message = "%s: lacks %d of %d utterances, which count as deleted; the first is %s"
        log.warning(message, path, len(missing), len(references), missing[0])
    return errors
