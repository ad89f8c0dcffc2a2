"""Slips of the kinds that a transcriber makes."""

import unicodedata

MARKS = "\u0301\u0300"  # an acute and a grave accent


class Slips:
    """Each method spoils the sentence with that number, or returns None if it cannot."""

    KINDS = ("wrong_word", "missing_word", "added_word", "typing", "tone_mark", "neighbour", "cut_off")

    def __init__(self, sentences, rng):
        self.sentences, self.rng = sentences, rng
        self.words = [word for words in sentences for word in words]
        self.letters = "".join(self.words)
        self.alphabet = set(self.letters)

    def __call__(self, kind, number):
        words = self.sentences[number]
        for _ in range(20):
            spoilt = getattr(self, kind)(words, self.rng.randrange(len(words)), number)
            if spoilt and all(spoilt) and spoilt != words:
                return spoilt
        return None

    def spoil(self, share):
        """Return the sentences with that share of them spoilt, and the kind of each slip by number."""
        sentences, kinds = list(self.sentences), {}
        for number in self.rng.sample(range(len(sentences)), len(sentences)):
            kind = self.KINDS[len(kinds) % len(self.KINDS)]
            if len(kinds) < round(share * len(sentences)) and (spoilt := self(kind, number)):
                sentences[number], kinds[number] = spoilt, kind
        return sentences, kinds

    def wrong_word(self, words, at, _):
        return [*words[:at], self.rng.choice(self.words), *words[at + 1 :]]

    def missing_word(self, words, at, _):
        return words[:at] + words[at + 1 :]

    def added_word(self, words, at, _):
        return [*words[:at], self.rng.choice(self.words), *words[at:]]

    def typing(self, words, at, _):
        """A letter is replaced, dropped or added, or changes places with the next."""
        word, letter = words[at], self.rng.choice(self.letters)
        place = self.rng.randrange(len(word))
        head, pair, tail = word[:place], word[place : place + 2], word[place + 2 :]
        typed = self.rng.choice([letter + pair[1:], pair[1:], letter + pair, pair[::-1]])
        return [*words[:at], head + typed + tail, *words[at + 1 :]]

    def tone_mark(self, words, at, _):
        """One letter loses its accent, or gains one."""
        word = words[at]
        place = self.rng.randrange(len(word))
        base = unicodedata.normalize("NFD", word[place])[0]
        forms = {base, *(unicodedata.normalize("NFC", base + mark) for mark in MARKS)} & self.alphabet
        letter = self.rng.choice(sorted(forms - {word[place]}) or [word[place]])
        return [*words[:at], word[:place] + letter + word[place + 1 :], *words[at + 1 :]]

    def neighbour(self, words, _, number):
        return self.sentences[(number + self.rng.choice([-1, 1])) % len(self.sentences)]

    def cut_off(self, words, *_):
        """Up to half of the words are lost."""
        return words[: -self.rng.randint(1, max(1, len(words) // 2))]
