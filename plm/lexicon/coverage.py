"""How much of a text a lexicon holds."""

from collections import Counter
from collections.abc import Container

from plm.text.normalise import Normaliser


def describe_coverage(counts: Counter[str], lexicon: Container[str], normaliser: Normaliser) -> str:
    missing = Counter({word: count for word, count in counts.items() if word not in lexicon})
    total, found = counts.total(), counts.total() - missing.total()
    line = (
        f"covers {found} of {total} words ({found / total:.2%}) "
        f"and {len(counts) - len(missing)} of {len(counts)} distinct ones"
    )
    if not missing:
        return line
    digits = sum(count for word, count in missing.items() if normaliser.is_number(word))
    commonest = ", ".join(f"{word[:40]} ({count})" for word, count in missing.most_common(8))
    return f"{line}; of the rest {digits} hold digits, and the commonest are {commonest}"
