"""What G2P loses and confuses in the Universal Declaration of Human Rights, in every language of Epitran.

The texts are those of https://github.com/eric-muller/udhr. To measure another release, run this file with
that release's Python and its folder as PYTHONPATH.

Example: python tests/bench/pronunciations.py udhr/data/udhr
"""

import logging
import sys
from collections import Counter
from pathlib import Path

import panphon
import regex
from iso639 import Lang, is_language
from lxml import etree

from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.libraries import data_folder, feature_table
from plm.text.normalise import Normaliser


class Choices(logging.Handler):
    """Notes the table that the log names."""

    table = "letters"

    def emit(self, record):
        if found := regex.search(r"by Epitran's (\S+) rules", record.getMessage()):
            self.table = found[1]


def declarations(folder, languages):
    """Yield the name, code, script and words of each text in one of `languages`, or in a member of one."""
    for entry in etree.parse(folder / "index.xml").iter("{*}udhr"):
        name, lang, path = entry.get("f"), entry.get("iso639-3"), folder / f"udhr_{entry.get('f')}.xml"
        macro = is_language(lang, "pt3") and Lang(lang).macro()
        if path.exists() and (lang in languages or (macro and macro.pt3 in languages)):
            normaliser = Normaliser(lang)
            lines = ("".join(paragraph.itertext()) for paragraph in etree.parse(path).iter("{*}para"))
            words = Counter(w for line in lines for w in normaliser(line) if not regex.search(r"\p{N}", w))
            if words:
                yield name, lang, entry.get("iso15924"), words


def measure(words, lang, method):
    """Return the share of running words lost, and of distinct ones that sound like another."""
    lexicon = pronounce(words, Normaliser(lang), G2pOptions(method))
    spellings = Counter(variants[0] for variants in lexicon.values())
    alike = sum(count for count in spellings.values() if count > 1)
    return 1 - sum(words[word] for word in lexicon) / words.total(), alike / max(len(lexicon), 1)


def main(folder):
    features = feature_table()
    panphon.FeatureTable = lambda: features  # Epitran would read it again for every table
    logging.basicConfig(level=logging.INFO, handlers=[choices := Choices()])
    tables = {path.stem for path in data_folder("epitran").glob("map/*.csv")}
    untried = set(tables)
    print("text", "g2p", "chosen", "words", "lost", "alike", sep="\t")
    for name, lang, script, words in declarations(folder, {table[:3] for table in tables} | {"eng"}):
        macro = Lang(lang).macro()
        prefixes = tuple(f"{code}-{script}" for code in (lang, macro.pt3 if macro else lang))
        choices.table = "letters"
        for method in ("auto", *sorted(table for table in tables if table.startswith(prefixes))):
            if method != choices.table or method in untried:
                lost, alike = measure(words, lang, method)
                untried.discard(choices.table)
                print(name, method, choices.table, words.total(), f"{lost:.2%}", f"{alike:.2%}", sep="\t")
    print("no text:", *sorted(untried))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
