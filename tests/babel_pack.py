"""A small Babel pack in the real layout and encodings. Its speech is synthetic: each letter is a tone."""

from pathlib import Path

import numpy as np
import soundfile

# The file prefix; the words with their X-SAMPA. The last but one is only in dev and the Bible, and the last
# only in dev. Packs that are not in Latin script add a romanisation.
LANGUAGES = {
    "cebuano": (
        "OP2_301",
        "ako=a k o,ikaw=i k a w,wala=w a l a,kami=k a m i,mao=m a o,lami=l a m i,ulo=u l o",
    ),
    "mongolian": ("OP3_401", "сайн=s a j n,нар=n a r,сар=s a r,өнөр=8 n 8 r,нэр=n e r,сэр=s e r,нас=n a s"),
    "amharic": ("OP3_307", "ሰላም=s @ l a m,ቤት=b e t,ሰው=s @ w,ላም=l a m,ውሃ=w 1 h a,ምላ=m 1 l a,ሰም=s @ m"),
    "javanese": ("OP3_402", "aku=a k u,kowé=k o w e,ora=o r a,karo=k a r o,waé=w a e,rak=r a k,kura=k u r a"),
    "tagalog": (
        "BP_106",
        "ako=a k o,mag-isa=m a g ? i s a,siya=s i j a,kami=k a m i,mo=m o,sama=s a m a,iyak=i j a k",
    ),
    "kazakh": ("OP2_302", "қала=q A l A,бала=b A l A,ана=A n A,біл=b I l,әні={ n I,бал=b A l,қан=q A n"),
    "turkish": ("BP_105", "Işık=1 S 1 k,İki=i k i,aşk=a S k,kar=k a r,arı=a r 1,kış=k 1 S,kira=k i r a"),
    "swahili": (
        "OP2_202",
        "ng'ombe=N o m b e,mama=m a m a,baba=b a b a,neno=n e n o,ona=o n a,bomba=b o m b a,mane=m a n e",
    ),
    "zulu": (
        "OP1_206",
        "cha=|\\_h a,yebo=j E b_< O,hamba=h a m b a,bona=b_< O n a,mama=m a m a,noma=n O m a,yena=j E n a",
    ),
}
ROMANISED = ("mongolian", "amharic", "kazakh")
MARKUP = ["{}", "<breath> {} <laugh>", "<hes> {} ~", "<cough> {}", "{} <male-to-female>", "<sta> {} <sneeze>"]


def pronunciations(language: str) -> dict[str, str]:
    return dict(entry.split("=") for entry in LANGUAGES[language][1].split(","))


def write_sphere(path: Path, samples: np.ndarray, coding: str = "alaw") -> None:
    """With a header of its own, so that the reading library has not also written it."""
    soundfile.write(path, samples, 8000, format="RAW", subtype="ALAW")
    fields = [
        "NIST_1A",
        "   1024",
        "channel_count -i 1",
        f"sample_count -i {len(samples)}",
        "sample_rate -i 8000",
        "sample_n_bytes -i 1",
        "sample_byte_format -s1 1",
        f"sample_coding -s{len(coding)} {coding}",
        "end_head\n",
    ]
    path.write_bytes("\n".join(fields).encode().ljust(1024) + path.read_bytes())


def make_pack(folder: Path, language: str) -> Path:
    """Writes `folder/LDC pack/…` and `folder/bible.txt`, and returns the pack's `conversational` folder."""
    prefix, lexicon, rng = LANGUAGES[language][0], pronunciations(language), np.random.default_rng(0)
    *trained, in_bible, dev_only = lexicon
    letters = sorted({letter for word in lexicon for letter in _letters(word)})
    pitches = dict(zip(letters, np.geomspace(300, 3300, len(letters)), strict=True))
    pack = folder / "LDC pack" / f"IARPA_BABEL_{prefix}" / "conversational"
    calls = {"training": range(6), "dev": [6], "eval": [7], "untranscribed-training": [8]}
    for split, numbers in calls.items():
        (pack / split / "audio").mkdir(parents=True)
        for number, side in ((number, side) for number in numbers for side in ("inLine", "outLine")):
            sentences = [list(rng.choice(trained, 4)) for _ in range(5)]
            if split == "dev":
                sentences[0][1], sentences[1][1] = in_bible, dev_only
            rate = 48000 if (number, side) in ((1, "inLine"), (6, "outLine")) else 8000
            samples, transcript = _call_side(sentences, pitches, rate, rng)
            name = f"BABEL_{prefix}_{10000 + number}_20140101_101010_{side}"
            if rate == 8000:
                write_sphere(pack / split / "audio" / f"{name}.sph", samples)
            else:
                soundfile.write(pack / split / "audio" / f"{name}.wav", samples, rate, subtype="PCM_24")
            if split in ("training", "dev"):
                (pack / split / "transcription").mkdir(exist_ok=True)
                (pack / split / "transcription" / f"{name}.txt").write_text(transcript, encoding="utf-8")
    romanisation = "\troman" * (language in ROMANISED)
    entries = ["<hes>" + romanisation + '\t" a\t" m']
    entries += [
        f'{word}{romanisation}\t" {phones.replace(" ", " . ", 1)}' for word, phones in lexicon.items()
    ]
    (pack / "reference_materials").mkdir()
    (pack / "reference_materials" / "lexicon.txt").write_text("\n".join(entries) + "\n", encoding="utf-8")
    verses = (" ".join(rng.choice([*trained[1:], in_bible], 4)) + ".\n" for _ in range(40))
    (folder / "bible.txt").write_text("".join(verses), encoding="utf-8")
    return pack


def _letters(word):
    return [letter for letter in word.replace("I", "ı").replace("İ", "i") if letter.isalpha()]


def _call_side(sentences, pitches, rate, rng):
    pieces, lines = [np.zeros(rate // 5)], ["[0.000]", "<no-speech>"]
    for words in sentences:
        lines += [f"[{sum(map(len, pieces)) / rate:.3f}]", str(rng.choice(MARKUP)).format(" ".join(words))]
        for word in words:
            pieces.append(np.zeros(rate // 20))
            for letter in _letters(word):
                time = np.arange(int(rate * rng.uniform(0.08, 0.1))) / rate
                pieces.append(0.3 * np.sin(2 * np.pi * pitches[letter] * time))
            pieces.append(np.zeros(rate // 20))
    samples = np.concatenate(pieces)
    lines.append(f"[{len(samples) / rate:.3f}]")
    return samples + rng.normal(0, 0.005, len(samples)), "\n".join(lines) + "\n"
