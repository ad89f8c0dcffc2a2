"""Print the word error rate as Kaldi does: %WER 12.37 [ 12 / 97, 1 ins, 2 del, 9 sub ]

Both files hold one utterance a line: an id, then its words. An utterance that HYP lacks counts as deleted.
Words are compared as written, unless --lang or --orthography asks for them to be normalised.

REFERENCE may also be a corrected ELAN, Praat or JSON file, and HYP a draft with times. They are then
normalised and paired by time, and only checked annotations count.

Examples:
  plm score test.txt hyp.txt
  plm score test.txt hyp.txt --baseline greedy.txt --vocabulary lm_text.txt
  plm score corrected/story.eaf drafts/story.eaf
"""

import argparse
import logging
import unicodedata
from collections.abc import Collection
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
    parser.add_argument(
        "--utt2spk", type=Path, metavar="FILE", help="each utterance's speaker (default: beside REFERENCE)"
    )
    parser.add_argument(
        "--tier", action="append", default=[], metavar="PATTERN", help="the reference's tiers; repeats"
    )
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.files.lines import read_lines
    from plm.scoring.alignment import Errors
    from plm.scoring.bootstrap import difference_interval, rate_interval
    from plm.scoring.icefall import write_results, write_summary
    from plm.scoring.rates import speaker_errors, unseen_recall
    from plm.scoring.words import ScoredWords
    from plm.text.unspaced import LONG_WORD, mean_length
    from plm.text.words import split_words

    if args.cer and args.details:
        raise InputError("--details lists errors of words, so it does not go with --cer; score twice")
    declared, sources, files, speakers = _read_files(args)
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
    if not declared and _is_written(hypotheses) and not _is_written(references):
        log.warning(
            "only %s has capitals or punctuation, which count as errors; give --lang", args.hypothesis
        )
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
    by_speaker = speaker_errors(dict(zip(references, errors, strict=True)), speakers)
    if args.utt2spk or len(by_speaker) > 1:  # a script that looks for %WER must find the total alone
        lines += [f"speaker {name} {one.line().partition(' ')[2]}" for name, one in by_speaker.items()]
    if args.details:
        setting = Path(args.hypothesis).stem
        name = f"{Path(args.reference).stem}-{setting}"
        for kind in ("recogs", "errs", "wer-summary"):
            claim(Path(args.details, f"{kind}-{name}.txt"), SCORES)
        write_results(args.details, name, references, hypotheses, sclite=args.sclite)
        write_summary(args.details, name, {setting: total})
    print(*lines, sep="\n")


def _read_files(
    args: argparse.Namespace,
) -> "tuple[Normaliser | None, list[str], list[dict[str, str]], dict[str, str]]":
    """Return the orthography, each file's source in it, each file's lines by id, and the speakers."""
    from plm.annotations.names import is_timed
    from plm.text.normalise import TRANSCRIPTS, Normaliser
    from plm.text.transcripts import read_transcripts

    declared = normaliser_from(args) if asks_to_normalise(args) else None
    reference, *others = paths = [*map(Path, filter(None, [args.reference, args.hypothesis, args.baseline]))]
    if is_timed(reference):
        from plm.corpora.references import TimedReferences

        if args.utt2spk:
            raise InputError(f"{reference}: names its own speakers; leave out --utt2spk")
        declared, sources = declared or Normaliser("und"), [TRANSCRIPTS] * len(paths)
        timed = TimedReferences(reference, args.tier, declared.for_source(TRANSCRIPTS))
        drafts, speakers = list(map(timed.hypotheses, others)), timed.speakers
        files = [timed.texts, *({key: one[key] for key in timed.texts if key in one} for one in drafts)]
    else:
        if args.tier or any(map(is_timed, others)):
            raise InputError(f"{reference}: has no times or tiers; give an ELAN, Praat or JSON file")
        sources = [TRANSCRIPTS, "", ""][: len(paths)]
        files = [{key: " ".join(words) for key, words in read_transcripts(path).items()} for path in paths]
        speakers = _speakers(args.utt2spk, reference, files[0])
    if declared:
        files = [_spoken(file, declared.for_source(one)) for file, one in zip(files, sources, strict=True)]
    return declared, sources, files, speakers


def _spoken(lines: dict[str, str], normaliser: "Normaliser") -> dict[str, str]:
    from plm.text.markup import Markup

    markup = Markup(lines.values(), normaliser)
    return {key: markup.read(line).text for key, line in lines.items()}


def _speakers(given: Path | None, reference: Path, keys: Collection[str]) -> dict[str, str]:
    """A list beside the reference counts if it is of these utterances, and some speaker has several."""
    from plm.text.transcripts import read_transcripts

    path = given or reference.parent / "utt2spk"
    if not (given or path.is_file()):
        return {}
    speakers = {key: " ".join(name) for key, name in read_transcripts(path).items() if name and key in keys}
    missing = next((key for key in keys if key not in speakers), None)
    if given and missing:
        raise InputError(f"{given}: names no speaker for {missing!r}; each line needs an id, then a speaker")
    return speakers if given or (not missing and len(set(speakers.values())) < len(speakers)) else {}


def _is_written(transcripts: "Transcripts") -> bool:
    """Tell whether most lines start with a capital or end in punctuation."""
    lines = [words for words in transcripts.values() if words]
    styled = (words[0].istitle() or unicodedata.category(words[-1][-1]) == "Po" for words in lines)
    return 2 * sum(styled) > len(lines)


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
