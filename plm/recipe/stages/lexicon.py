"""Stage 2: pronunciations, the acoustic model's tokens, and the lang directory."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from plm.corpora.columns import Wanted
from plm.corpora.texts import read_sentences
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.graph.lang import FILES, write_lexicon_fsts
from plm.lexicon.builder import check_pronounced, report_spellings
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.entries import Lexicon, read_lexicon, write_lexicon
from plm.lexicon.g2p import G2p, G2pOptions, choose_g2p
from plm.lexicon.in_tokens import TokenSpeller
from plm.lexicon.lang_dir import phones_of, write_lang_dir
from plm.lexicon.nearest import fit_to_tokens
from plm.lexicon.pieces import read_pieces, train_pieces
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.given_model import GivenModel
from plm.recipe.settings import TRANSCRIPTS
from plm.tasks.task import Task
from plm.text.symbols import write_symbols
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts

log = logging.getLogger(__name__)

_LANG_FILES = ("lexicon.txt", "lexicon_disambig.txt", "tokens.txt", "words.txt")


def tasks(exp: Experiment) -> Iterator[Task]:
    lexicon = exp.recipe.lexicon
    options: dict[str, object] = {
        "language": exp.recipe.language,
        "g2p": G2pOptions(lexicon.method, lexicon.rules),
        **exp.column_options,
    }
    dictionaries = [
        *exp.orthography_inputs,
        *lexicon.dictionaries,
        *filter(None, (lexicon.rule_table, exp.piece_model)),
        *([exp.pack_lexicon, exp.text(TRANSCRIPTS)] if exp.pack_lexicon else []),
    ]
    if exp.given:  # its tokens may take the place of G2P
        dictionaries += [*exp.given.inputs, exp.text(TRANSCRIPTS)]
        options |= exp.given.options
    if not exp.parent:
        inputs = [*map(exp.text, exp.texts), *lexicon.dictionaries, *exp.orthography_inputs]
        report = partial(_report_spellings, exp)
        yield Task("pronunciations/spellings", report, inputs, [exp.spelling_report], options)
    if exp.piece_model and not lexicon.piece_model:
        text, model, size = exp.text(TRANSCRIPTS), exp.piece_model, lexicon.pieces
        yield Task(
            "pronunciations/pieces",
            lambda: train_pieces(_word_counts(text), size, model),
            [text],
            [model],
            {"pieces": size},
            revision=1,
        )
    jobs = [(f"texts/{name}", _text_words, exp.text(name), exp.text_lexicon(name)) for name in exp.texts]
    jobs += [(s, _reference_words, exp.reference(s), exp.reference_lexicon(s)) for s in HELD_OUT]
    choice = partial(_choice_inputs, exp)
    for name, words, source, out in jobs:
        task = Task(
            f"pronunciations/{name}",
            partial(_make_pronunciations, exp, words, source, out),
            [source, *dictionaries],
            [out],
            options,
            kept_on_upgrade=True,
        )
        is_first = source == exp.text(TRANSCRIPTS)
        yield task if is_first else replace(task, more_inputs=choice, derived=[exp.text_lexicon(TRANSCRIPTS)])
    files = [exp.lang / name for name in _LANG_FILES]
    yield Task(
        "lang/tables",
        partial(_make_lang, exp),
        [*map(exp.text_lexicon, exp.texts), *lexicon.word_lists, *dictionaries],
        [exp.tokens, *files],
        options,
        kept_on_upgrade=True,
    )
    if not (exp.parent or exp.model_only or exp.why_no_k2):
        fsts = [exp.lang / name for name in FILES]
        yield Task("lang/L", partial(write_lexicon_fsts, exp.lang), files, fsts)


def pronunciations(exp: Experiment, words: Iterable[str]) -> Lexicon:
    """Spell `words` in the given model's letters or pieces. Phones come from the dictionaries or G2P."""
    speller = _token_speller(exp)
    return speller(words) if speller else _g2p(exp)(words)


def _token_speller(exp: Experiment) -> TokenSpeller | None:
    """Return a speller if the given model writes letters or pieces that the recipe's own would not match."""
    given, options = exp.given, exp.recipe.lexicon
    if not given or (given.trained_by_plm and options.in_pieces):
        return None
    names_g2p = options.method not in ("auto", "letters") or options.rules or options.rule_table
    if names_g2p and not given.tokens.marks_word_starts:
        return None
    text = _word_counts(exp.text(TRANSCRIPTS))
    speller = TokenSpeller(given.tokens, text, given.cutter(options.piece_model))
    if not speller.fits_text():
        return None
    # Our own model may have been trained by these very settings, on phones that look like letters.
    if (
        given.trained_by_plm
        and not given.tokens.marks_word_starts
        and phones_of(_g2p(exp)(text)) <= {*speller.units.ids}
    ):
        return None
    return speller


def _g2p(exp: Experiment) -> G2p:
    """Choose by the training transcripts and the dictionaries, so that no other text changes the units."""
    lexicon = exp.recipe.lexicon
    known = _pack_pronunciations(exp) | {word: given for word, given in _dictionary(exp).items() if given}
    options = G2pOptions(lexicon.method, lexicon.rules, lexicon.rule_table, piece_model=exp.piece_model)
    return choose_g2p(_word_counts(exp.text(TRANSCRIPTS)), exp.normaliser, options, known)


def _choice_file(exp: Experiment) -> Path:
    return exp.text_lexicon(TRANSCRIPTS).parent.with_name("g2p.txt")


def _choice_inputs(exp: Experiment) -> list[Path]:
    """List what the choice of G2P rests on, once it is written down. Until then, kept lexicons stay."""
    return [_choice_file(exp), exp.text(TRANSCRIPTS)] if _choice_file(exp).exists() else []


def _write_choice(exp: Experiment) -> None:
    lines = ["the acoustic model's own tokens"]
    if not _token_speller(exp):
        (g2p := _g2p(exp)).report()
        lines = [g2p.rules.name, *g2p.rules.notes]
    with atomic_write(_choice_file(exp)) as file:
        print(*lines, sep="\n", file=file)


def _dictionary(exp: Experiment, *, reports: bool = False) -> Lexicon:
    """Several tasks read the dictionaries, and one `reports` what is left out of them."""
    recipe, tally = exp.recipe, None if reports else Tally()
    return read_dictionaries(list(recipe.lexicon.dictionaries), exp.normaliser, recipe.columns, tally)


def _listed_words(exp: Experiment, path: Path) -> Iterable[str]:
    """A word list may be a dictionary, whose glosses are no words."""
    language, columns = exp.normaliser, exp.recipe.columns
    if is_dictionary(path, Wanted(language.lang, columns)):
        return read_dictionaries([path], language, columns)
    return (word for words in read_sentences(path, language, columns=columns) for word in words)


def _report_spellings(exp: Experiment) -> None:
    sources = {name: _word_counts(exp.text(name)) for name in (TRANSCRIPTS, *exp.text_sources)}
    with atomic_write(exp.spelling_report) as file:
        for line in report_spellings(sources, _dictionary(exp, reports=True)):
            print(line, file=file)


def _word_counts(path: Path) -> Counter[str]:
    return Counter(word for _, line in read_lines(path) for word in line.split())


def _pack_pronunciations(exp: Experiment) -> Lexicon:
    """Take the training words alone, since a Babel pack's lexicon also lists every word of its dev set."""
    if not exp.pack_lexicon:
        return {}
    trained = _text_words(exp.text(TRANSCRIPTS))
    entries = read_dictionaries([exp.pack_lexicon], exp.normaliser)
    return {word: variants for word, variants in entries.items() if word in trained}


def _text_words(path: Path) -> set[str]:
    return set(_word_counts(path))


def _reference_words(path: Path) -> set[str]:
    return {word for words in read_transcripts(path).values() for word in words}


def _make_pronunciations(exp: Experiment, words: Callable[[Path], set[str]], source: Path, out: Path) -> None:
    if source == exp.text(TRANSCRIPTS):
        _write_choice(exp)
    lexicon = pronunciations(exp, words(source))
    check_pronounced(lexicon, f"check language.lang and lexicon.method against {source}")
    write_lexicon(out, lexicon)


def _make_lang(exp: Experiment) -> None:
    recipe = exp.recipe
    listed = {word for path in recipe.lexicon.word_lists for word in _listed_words(exp, path)}
    lexicon = pronunciations(exp, listed | _dictionary(exp).keys())
    for name in reversed(exp.texts):
        lexicon |= read_lexicon(exp.text_lexicon(name))
    spoken = phones_of(read_lexicon(exp.text_lexicon(TRANSCRIPTS)))
    if exp.given:
        tokens = exp.given.tokens
        _write_lang_for(exp.given, exp, lexicon, spoken)
    else:
        if exp.pack_lexicon:  # the other words are G2P's, whose phones are not the pack's
            lexicon = fit_to_tokens(lexicon, spoken)
        write_lang_dir(exp.lang, lexicon, phones=read_pieces(exp.piece_model) if exp.piece_model else spoken)
        tokens = read_tokens(exp.lang / "tokens.txt")
    # Without the disambiguation symbols, whose number changes with every text.
    write_symbols(exp.tokens, tokens.symbols)


def _write_lang_for(given: GivenModel, exp: Experiment, lexicon: Lexicon, spoken: set[str]) -> None:
    """Write the lang directory in the given model's units. `spoken` are the phones of the transcripts."""
    tokens = given.tokens
    if speller := _token_speller(exp):
        log.info("the words are spelled in the acoustic model's own %d tokens", len(tokens.units))
        if tokens.marks_word_starts and not given.cutter(exp.recipe.lexicon.piece_model):
            log.warning(
                "words are cut into the longest pieces that fit, which may not be those that the model "
                "learnt; name its sentencepiece model as lexicon.piece_model"
            )
        write_lang_dir(exp.lang, lexicon, phones=speller.units.names)
        return
    lacking = spoken - tokens.units.keys()
    tolerated = 0 if exp.piece_model else len(spoken) / 2
    if tokens.marks_word_starts != bool(exp.piece_model) or len(lacking) > tolerated:
        raise InputError(
            f"{given.found.path}: lacks the phones {' '.join(sorted(lacking)[:40])}; "
            "give a model of this language's letters, or one that was trained with these lexicon settings"
        )
    write_lang_dir(exp.lang, fit_to_tokens(lexicon, tokens.units), phones=tokens.units)
