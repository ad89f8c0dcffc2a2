"""Pronunciations from spelling: Epitran's rules, a user's own, plain letters, or sentencepiece units."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from plm.errors import InputError
from plm.lexicon import epitran_tables
from plm.lexicon.coverage import describe_misfit
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.epitran_rules import epitran_rules
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.phone_sets import with_one_set
from plm.lexicon.pieces import piece_speller
from plm.lexicon.rules import Rules, Spelt, letter_rules, read_rule_table, table_rules
from plm.text.normalise import Normaliser
from plm.text.symbols import BOUNDARY

log = logging.getLogger(__name__)

MAX_WORD_CHARACTERS = 200

_REASONS_SHOWN = 20
_CLICKS = {"||": "ǁ", "//": "ǁ", "|": "ǀ", "/": "ǀ", "!": "ǃ"} | dict.fromkeys("#=‡≠", "ǂ")


@dataclass(frozen=True)
class G2pOptions:
    method: str = "auto"  # or epitran, a table such as kaz-Cyrl-bab, letters, analogy, sentencepiece
    rules: Mapping[str, str] = field(default_factory=dict)  # spelling to IPA, over Epitran's: {"ç": "s"}
    rule_table: Path | None = None  # all the rules or, with Epitran named as the method, more of them
    pieces: int = 100  # how many sentencepiece units to learn
    piece_model: Path | None = None  # sentencepiece units that are learnt already

    def __post_init__(self) -> None:
        if not 1 <= self.pieces <= 100_000:
            raise InputError(f"pieces must be from 1 to 100000, not {self.pieces}")
        if self.piece_model and self.method not in ("auto", "sentencepiece"):
            raise InputError(f"a sentencepiece model does not go with the method {self.method}; remove one")
        if (self.rules or self.rule_table) and (self.in_pieces or self.method in ("letters", "analogy")):
            raise InputError("G2P rules do not go with letters, analogy or sentencepiece; remove the rules")

    @property
    def in_pieces(self) -> bool:
        return self.method == "sentencepiece" or self.piece_model is not None


@dataclass(frozen=True)
class G2p:
    """All that was chosen for a lexicon. It pronounces a word alike, whatever other words come with it."""

    normaliser: Normaliser
    rules: Rules
    known: Lexicon  # the dictionary, in the units of the rules

    def report(self) -> None:
        for note in self.rules.notes:
            log.warning("%s", note)
        log.info("words are pronounced by %s", self.rules.name)

    def __call__(self, words: Iterable[str]) -> Lexicon:
        """The lexicon of normalised `words`. Those that cannot be pronounced are left out and reported."""
        lexicon: Lexicon = {}
        left_out: defaultdict[str, list[str]] = defaultdict(list)
        for word in sorted(set(words)):
            if word in self.known:
                lexicon[word] = self.known[word]
            elif len(word) > MAX_WORD_CHARACTERS:
                left_out[f"over {MAX_WORD_CHARACTERS} characters"].append(word[:20] + "…")
            elif self.normaliser.is_number(word):
                left_out["digits"].append(word)
            else:
                phones, unmapped = self.rules.spell(word)
                if unmapped:
                    left_out[f"no rule for {unmapped[0]!r} (U+{ord(unmapped[0][-1]):04X})"].append(word)
                elif not phones:
                    left_out["only silent letters"].append(word)
                else:
                    lexicon[word] = [phones]
        reasons = sorted(left_out.items(), key=lambda item: -len(item[1]))
        if rare := reasons[_REASONS_SHOWN:]:
            reasons[_REASONS_SHOWN:] = [(f"{len(rare)} rarer reasons", [w for _, lost in rare for w in lost])]
        for reason, lost in reasons:
            log.warning("left out %d of the words: %s, as in %s", len(lost), reason, ", ".join(lost[:5]))
        return lexicon


def pronounce(
    words: Iterable[str],
    normaliser: Normaliser,
    options: G2pOptions | None = None,
    dictionary: Lexicon | None = None,
) -> Lexicon:
    """Make a whole lexicon of normalised `words`, which may be a `Counter` of running words.

    To pronounce a lexicon in parts, call one `choose_g2p` on each.
    """
    options, dictionary = options or G2pOptions(), dictionary or {}
    text = words if isinstance(words, Counter) else Counter(iter(words))
    if not (options.in_pieces or options.method == "letters") and all(map(dictionary.get, text)):
        return {word: dictionary[word] for word in sorted(text)}
    g2p = choose_g2p(text, normaliser, options, dictionary)
    g2p.report()
    return g2p(text)


def choose_g2p(text: Counter[str], normaliser: Normaliser, options: G2pOptions, dictionary: Lexicon) -> G2p:
    """Choose the rules and the units that suit the training `text` and the dictionary."""
    if options.in_pieces:
        if not options.piece_model:
            raise InputError("sentencepiece units need a piece_model; `train_pieces` makes one")
        return G2p(normaliser, Rules("sentencepiece", piece_speller(options.piece_model)), {})
    known = {word: given for word, given in dictionary.items() if given}
    own = read_rule_table(options.rule_table, normaliser) if options.rule_table else {}
    own |= {normaliser.fold(letters): ipa for letters, ipa in options.rules.items()}
    as_said = _as_said(normaliser, own)

    def on_written(rules: Rules) -> Rules:
        def spell(word: str) -> Spelt:
            phones, unmapped = rules.spell(as_said(word))
            if BOUNDARY in phones:  # as a unit, it would end the word
                phones = tuple(_CLICKS[phone] if phone == BOUNDARY else phone for phone in phones)
            return phones, unmapped

        return replace(rules, spell=spell)

    analogy = on_written(_analogy_rules(known, as_said, normaliser.silent_marks))
    if options.method == "analogy":
        if not known:
            raise InputError("G2P by analogy learns from a dictionary with pronunciations; give one")
        return G2p(normaliser, analogy, known)
    written, said = Counter[str](), Counter[str]()
    for word, count in text.items():
        if len(word) <= MAX_WORD_CHARACTERS and not normaliser.is_number(word):
            written[word] = count
            said[as_said(word)] += count
    rules = on_written(_choose_rules(said, normaliser, options, own))
    if known:
        named = options.method != "auto" or bool(own)
        rules, known = with_one_set(rules, analogy, known, written, named=named)
    return G2p(normaliser, rules, known)


def _as_said(normaliser: Normaliser, own: Mapping[str, str]) -> Callable[[str], str]:
    """Make a function that takes silent tones out of a word, and morpheme breaks that no rule names.

    It puts clicks in IPA, unless the user spells them out in rules or an alphabet.
    """
    typed = "" if own or normaliser.alphabet else normaliser.clicks or ""
    clicks = [(old, new) for old, new in _CLICKS.items() if old[0] in typed]
    # Where the standard spelling has a hyphen inside words, it stands for a glottal stop.
    sounded = "".join([*own, *normaliser.alphabet, normaliser.letter_marks, normaliser.usual_joiners, "'"])
    breaks = set(f"-={normaliser.joiners or ''}") - set(sounded)
    without_breaks = dict.fromkeys(map(ord, breaks))

    def as_said(word: str) -> str:
        word = normaliser.without_tones(word) if normaliser.tones == "silent" else word
        for old, new in clicks:
            word = word.replace(old, new)
        return word if breaks.isdisjoint(word) else word.translate(without_breaks)

    return as_said


def _analogy_rules(known: Lexicon, as_said: Callable[[str], str], silent: str) -> Rules:
    @cache
    def learn() -> tuple[Callable[[str], Pronunciation], set[str]]:
        from plm.lexicon.spelling import Analogy  # here, since it loads the compiler

        words = sorted(known)
        return Analogy(list(map(as_said, words)), [known[word][0] for word in words]), phones_of(known)

    def spell(word: str) -> Spelt:
        analogy, phones = learn()
        found = tuple(phone for phone in analogy(word) if phone in phones or phone not in silent)
        return found, [phone for phone in found if phone not in phones]

    return Rules("analogy with the dictionary", spell)


def _choose_rules(
    text: Counter[str], normaliser: Normaliser, options: G2pOptions, own: Mapping[str, str]
) -> Rules:
    method, lang = options.method, normaliser.lang
    if method == "letters":
        return letter_rules(normaliser)
    if options.rule_table and method == "auto":
        return table_rules(own, normaliser)
    if method in epitran_tables.all_tables():
        return epitran_rules(method, own, normaliser, text)
    if method not in ("auto", "epitran"):
        raise InputError(
            f"G2P {method!r}: {epitran_tables.why_unused(method) or 'there is none of that name'}; choose "
            "auto, epitran, letters, analogy, sentencepiece, or an Epitran table such as swa-Latn"
        )
    if not (table := epitran_tables.choose_table(lang, text)):
        why = epitran_tables.why_no_table(lang)
        if method == "epitran":
            raise InputError(f"{why}; check the ISO 639-3 code, or choose letters")
        if own:
            raise InputError(f"G2P rules add to Epitran's, and {why}; put every rule in a rule table")
        return replace(letter_rules(normaliser), notes=[f"{why}; each letter is a unit"])
    rules = epitran_rules(table, own, normaliser, text)
    others = epitran_tables.other_scripts(table)
    offer = f"for other scripts it has {', '.join(others)}" if others else ""
    if method == "auto" and not own and (misfit := describe_misfit(rules.spell, text, text)):
        note = (
            f"{rules.name} lose {misfit}, so each letter is a unit",
            epitran_tables.why_unused(lang),
            f"to use {table} all the same, name it as the G2P or add rules",
            offer,
        )
        return replace(letter_rules(normaliser), notes=["; ".join(filter(None, note))])
    return replace(rules, name=f"{rules.name} ({offer})") if others else rules
