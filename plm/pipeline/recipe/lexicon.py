"""Stage 2: pronunciations, the acoustic model's tokens, and the lang directory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from plm.corpora.texts import read_sentences
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.graph.lang import FILES, write_lexicon_fsts
from plm.lexicon.dictionaries import read_dictionaries
from plm.lexicon.entries import Lexicon, read_lexicon, write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.lang_dir import phones_of, write_lang_dir
from plm.pipeline.recipe.cache import Unit
from plm.pipeline.recipe.experiment import HELD_OUT, Experiment
from plm.pipeline.recipe.settings import TRANSCRIPTS
from plm.text.symbols import write_symbols
from plm.text.tokens import read_tokens
from plm.text.transcripts import read_transcripts

_LANG_FILES = ("lexicon.txt", "lexicon_disambig.txt", "tokens.txt", "words.txt")
_G2P_CODE = ("plm.lexicon.g2p", "plm.lexicon.dictionaries")


def units(exp: Experiment) -> Iterator[Unit]:
    lexicon = exp.recipe.lexicon
    options = {"language": exp.recipe.language, "g2p": G2pOptions(lexicon.method, lexicon.rules)}
    dictionaries = [
        *lexicon.dictionaries,
        *([exp.pack_lexicon, exp.text(TRANSCRIPTS)] if exp.pack_lexicon else []),
    ]
    jobs = [(f"texts/{name}", _text_words, exp.text(name), exp.text_lexicon(name)) for name in exp.texts]
    jobs += [(s, _reference_words, exp.reference(s), exp.reference_lexicon(s)) for s in HELD_OUT]
    for name, words, source, out in jobs:
        make = partial(_make_pronunciations, exp, words, source, out)
        yield Unit(f"pronunciations/{name}", make, [source, *dictionaries], [out], options, _G2P_CODE)
    given = [exp.recipe.acoustic_model] if exp.recipe.acoustic_model else []
    files = [exp.lang / name for name in _LANG_FILES]
    yield Unit(
        "lang/tables",
        partial(_make_lang, exp),
        [*map(exp.text_lexicon, exp.texts), *lexicon.word_lists, *dictionaries, *given],
        [exp.tokens, *files],
        options,
        ["plm.lexicon.lang_dir", "plm.corpora.texts", *_G2P_CODE],
    )
    if not (exp.parent or exp.why_no_k2):
        fsts = [exp.lang / name for name in FILES]
        yield Unit("lang/L", partial(write_lexicon_fsts, exp.lang), files, fsts, code=["plm.graph.lang"])


def pronunciations(exp: Experiment, words: Iterable[str]) -> Lexicon:
    """From the recipe's dictionaries, or else by G2P."""
    recipe, wanted = exp.recipe, set(words)
    known = _pack_pronunciations(exp) | read_dictionaries(list(recipe.lexicon.dictionaries), recipe.language)
    found = {word: variants for word, variants in known.items() if word in wanted}
    return found | pronounce(wanted - known.keys(), recipe.language, recipe.lexicon)


def _pack_pronunciations(exp: Experiment) -> Lexicon:
    """Of the training words alone: a Babel pack's lexicon also lists every word of its dev set."""
    if not exp.pack_lexicon:
        return {}
    trained = _text_words(exp.text(TRANSCRIPTS))
    entries = read_dictionaries([exp.pack_lexicon], exp.recipe.language)
    return {word: variants for word, variants in entries.items() if word in trained}


def _text_words(path: Path) -> set[str]:
    return {word for _, line in read_lines(path) for word in line.split()}


def _reference_words(path: Path) -> set[str]:
    return {word for words in read_transcripts(path).values() for word in words}


def _make_pronunciations(exp: Experiment, words: Callable[[Path], set[str]], source: Path, out: Path) -> None:
    if not (lexicon := pronunciations(exp, words(source))):
        raise InputError(f"{source}: no word could be pronounced; check language.lang and lexicon.method")
    write_lexicon(out, lexicon)


def _make_lang(exp: Experiment) -> None:
    recipe = exp.recipe
    lists = (read_sentences(path, recipe.language) for path in recipe.lexicon.word_lists)
    lexicon = pronunciations(exp, (word for lines in lists for words in lines for word in words))
    lexicon |= read_dictionaries(list(recipe.lexicon.dictionaries), recipe.language)
    for name in reversed(exp.texts):
        lexicon |= read_lexicon(exp.text_lexicon(name))
    spoken = phones_of(read_lexicon(exp.text_lexicon(TRANSCRIPTS)))
    if recipe.acoustic_model:
        from plm.acoustic.model import load_model

        tokens = load_model(recipe.acoustic_model).tokens
        if len(lacking := spoken - tokens.units.keys()) > len(spoken) / 4:
            raise InputError(
                f"{recipe.acoustic_model}: lacks the phones {' '.join(sorted(lacking))}; "
                "give a model that was trained with this recipe's lexicon settings"
            )
        write_lang_dir(exp.lang, lexicon, phones=tokens.units)
    else:
        write_lang_dir(exp.lang, lexicon, phones=spoken)
        tokens = read_tokens(exp.lang / "tokens.txt")
    # Without the disambiguation symbols, whose number changes with every text.
    write_symbols(exp.tokens, tokens.symbols)
