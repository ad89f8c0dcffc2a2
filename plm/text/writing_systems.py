"""The tags by which FLEx and LIFT name a writing system, which are those of BCP 47."""

import re

from plm.errors import InputError

UNLISTED = "qaa"  # FLEx's code for a language that has none

_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,40})*")


def writing_system_of(lang: str) -> str:
    """Return the tag that FLEx gives the language of an ISO 639-3 code: two letters, if it has them."""
    import iso639

    return (iso639.is_language(lang, "pt3") and iso639.Lang(pt3=lang).pt1) or lang or UNLISTED


def check_writing_system(tag: str) -> str:
    if not _TAG.fullmatch(tag):
        raise InputError(
            f"{tag!r} is no writing system's code; give it as FLEx does, such as sw or qaa-x-kal"
        )
    return tag


def ipa_system(tag: str) -> str:
    """Return the tag of the same language in IPA. A variant goes before the private part."""
    public, mark, private = tag.partition("-x-")
    return tag if "-fonipa" in public else f"{public.partition('-')[0]}-fonipa{mark}{private}"
