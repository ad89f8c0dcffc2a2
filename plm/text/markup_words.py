"""The words by which a transcriber's note is known, in the usual working languages of field projects.

The lists are model-written. They are in lower case and without accents, as `plain_words` gives them.
"""

import unicodedata

import regex

_WORD = regex.compile(r"[\p{L}\p{M}]+")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
# Stems take in the endings, abbreviations and usual misspellings. Then come phrases such as "pas clair".
_NOT_HEARD = regex.compile(
    r"""\b(?:
        (?: [iu]n\w{0,3}tel+[ie]g | inint | in[ao]ud | incomp(?:r|\b) | inenten | indistin | inescuch
        | inde(?:s?cifr|chiffr|cipher) | impercep?t | il+(?:egi[bv]|isib) | confus[oa]?\b | uninterpr
        | unverst | undeutl | unklar | unhoe?rb | unleserl | genuschel | nuschel | onverst | onduidel
        | нрзб | неразб | непонят | невнят | несл[ыи]ш | неясн | нечетк | нерасслыш | samar\b | anlas[iı]lm )
      | (?: (?:not|can\ t|cant|cannot|hard\ to|pas|peu|non|mal|no|nao|poco|pouco|nicht|kaum|schwer|schlecht
              |не|плохо|tidak|tak|tdk|gak|nggak|kurang|susah)
            \ ?(?:(?:se|es|est|da\ para|tres|muy|zu|bisa|dapat|begitu)\ )? )
        (?: clear | clair | clar[oa] | hear | underst | audi[bv] | intel+ig | compr[eia] | enti?end | escuch
        | oye | ouve | percep?[bt] | verst[ae] | hoe?rbar | deutlich | klar | разбор | слышн | понятн | ясно
        | jelas | (?:ter|ke|di)dengar | dimengerti | dipahami )
    )\w*""",
    regex.X,
)


def plain_words(text: str) -> list[str]:
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return _WORD.findall(text.casefold())


def note_words(text: str) -> list[str]:
    """Return the plain words of a note, with one word for every way of saying "unintelligible"."""
    return _NOT_HEARD.sub("unintelligible", " ".join(plain_words(text))).split()


def _words(listed: str) -> frozenset[str]:
    return frozenset(plain_words(listed))


# The note stands for speech that is not written out.
UNWRITTEN = _words("""
    unk unknown oov ui spn unintelligible unint unclear indiscernible garbled uncertain unsure
    unidentifiable untranscribed untranscribable transcribed mumble mumbles mumbled mumbling mutters muttering
    babble babbles babbling chatter crosstalk overlap overlapping prompt foreign fm fs spoken missing omitted
    skipped ignore junk redacted anonymised anonymized anon censored bleep bleeped name placename
    speaks speaking says saying talks talking asks answers replies whispers sings singing sung song prays
    english spanish portuguese french russian indonesian malay swahili arabic hindi chinese pisin kriol
    bislama eng spa fra lang language codeswitch switching
    habla hablan hablando canta cantando espanol castellano ingles
    fala falando portugues
    parle chante français anglais
    unv spricht singt
    говорит поёт jelas haieleweki haisikiki 听不清 聽不清
""")

# The note names a sound that is no word, or a silence.
EVENTS = _words("""
    noise noises noisy silence sil pause pauses breath breaths breathes breathing inhale inhales inhalation
    exhale exhales exhalation cough coughs coughing laugh laughs laughing laughter chuckle chuckles chuckling
    giggle giggles giggling sigh sighs sighing sneeze sneezes sneezing sniff sniffs sniffle sniffing yawn
    gasp gasps groan groans grunt grunts hiccup burp swallows snort throat lipsmack smack smacks tsk clicks
    claps clapping applause whistles whistling hums humming cries crying sobs sobbing screams music beep beeps
    tones rings ringing dtmf knocks knocking slams tapping rustling footsteps barks barking crows crowing
    hesitation hesitates disfluency filler hes fp wip spk nsn npsn nonspeech yawns
    risas ríe ríen riendo tose ruido ruidos pausa silencio suspiro suspira respiración aplausos carraspea
    carraspeo estornudo risos risada risadas tosse barulho rires toux tousse bruit bruits soupir
    applaudissements lacht gelächter hustet räuspert räuspern seufzt geräusch atmet risata rumore
    смех смеётся смеются кашель кашляет шум пауза вздох tertawa kicheko anacheka kikohozi 笑 笑声 咳嗽
""")

# These name one too, but may as well be a speaker's own words, or borrowed ones.
SOUNDS = _words("""
    click clap whistle hum cry scream swallow tone ring static bell knock bang tap wind rain thunder traffic
    car engine motorbike motorcycle phone door bark rooster chicken chickens dog dogs bird birds
    sp fil int sta eps
    risa tos música tono gritando respira riso rire rit musique lachen husten stille musik музыка
    ketawa batuk jeda kelele
""")

# These say more of an event, and nothing alone.
QUALIFIERS = _words("""
    a an the and of in on at with to his her their both all everyone someone speaker speakers baby child
    children background loud loudly soft softly long short brief deep heavy slight filled clears clear
    clearing lip lips tongue no non speech vocal vocalized vocalised ascending descending simple error
    de del se la el en fondo larga corta fond kurze lange sich
""")

# Only a note holds these: a code switch or an overlap hardly would.
REMARKS = _words("""
    sic lit gloss transl cf transcriber points pointing gestures gesturing nods nodding shakes shrugs smiles
    smiling indicates indicating demonstrates imitates refers referring laughs laughing laughter chuckles
    coughs coughing sighs sneezes clears barking crowing señala señalando aponta zeigt nickt букв показывает
""")

# These start a note if a colon follows.
LABELS = _words("""
    note nb comment translation literally gesture nota comentario traducción remarque traduction anmerkung
""")

ENGLISH = _words("the of to at with from into his her she they is are was while")
