"""A folder with tiny stand-ins for the files that the manual's examples name.

Its texts and posteriors are of a few Swahili words, a letter for a phone. Its audio is the language of tones
that the stored acoustic model knows.
"""

import gzip
import json
import shutil
import string
import zipfile
from pathlib import Path

import numpy as np
import soundfile
from lhotse import Recording, SupervisionSegment
from pympi.Elan import Eaf

from plm.acoustic.posteriors import write_posteriors
from plm.cli.main import main
from plm.lexicon.entries import read_lexicon
from plm.ngram.load import load_model
from plm.text.tokens import Tokens
from tests.acoustic.conftest import RATE
from tests.acoustic.test_external import wav2vec2
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, STORED, phrases
from tests.recipe.conftest import speak
from tests.recipe.test_template import write_story

WORDS = ["habari", "za", "ya", "leo", "jana", "njema", "karibu", "sana", "asante", "rafiki", "maji", "shule"]
_LEXICON = [*WORDS, "ia"]  # the stored acoustic model can say the last
TOKENS = ["<blk>", "|", *string.ascii_lowercase, "ŋ", "ɓ"]
_INTENTS = {"PlayMusic": ["play some jazz", "play a song"], "GetWeather": ["will it rain", "is it cold"]}
_SMALL_MODELS = """
[features]
sample_rate = 8000
mel_bins = 24
[lm]
units = 64
effort = 0.1
[acoustic]
preset = "laptop"
width = 32
coarse_blocks = 1
max_epochs = 4
batch_seconds = 8
learning_rate = 0.01
warp = 0
time_masking = 0
frequency_masking = 0
"""


def _write(text, *names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def _copy(source, *names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, path)


def _plm(command):
    assert main(command.split()) == 0, command


def _lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def _usfm(verses):
    return "\\id MRK\n\\c 1\n\\p\n" + _lines(["\\v", n, *verse] for n, verse in enumerate(verses, 1))


def _lift(word):
    form = f'<form lang="swa"><text>{word}</text></form>'
    return f'<lift version="0.13"><entry><lexical-unit>{form}</lexical-unit></entry></lift>'


def logits(words, rng):
    """A spike for each letter, with noise enough to give the lattices rivals."""
    path = [index for token in "|".join(words) for index in (TOKENS.index(token), 0)]
    scores = 9 * np.eye(len(TOKENS))[path] + rng.normal(0, 1, (len(path), len(TOKENS)))
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


def _texts(rng):
    names = "text bible transcripts held_out little more more_text news tur zul"
    for name in names.split():
        _write(_lines(rng.choice(WORDS, (26, 4))), f"{name}.txt", f"{name}.txt.gz")
    _write(_lines([word, *word] for word in _LEXICON), "lexicon.txt", "tur.lex", "zul.lex")
    _write("letters,ipa\ny,j\n", "letters.csv")
    _write(_lift("chakula"), "dictionary.lift")
    verse = '<verse osisID="Mark.1.1">Habari njema.</verse>'
    _write(f"<osis><osisText>{verse}</osisText></osis>", "bible.xml")
    rows = [f"{text},{label}" for label, texts in _INTENTS.items() for text in texts]
    _write("\n".join(["text,label", *rows]), "sentences.csv", "test.csv")
    _write("id,text,label\nv1,play jazz,PlayMusic\nv2,is it raining,GetWeather\n", "valid.csv")
    _write("id,text,label\nl1,\"((('play', -0.3, 1),('pay', -1.35, 1),),)\",PlayMusic\n", "lattices.csv")


def _posteriors(rng):
    _write(_lines([token, n] for n, token in enumerate(TOKENS)), "tokens.txt")
    _write(json.dumps({token: n for n, token in enumerate(TOKENS)}), "vocab.json")
    for split in ("dev", "test"):
        said = {f"{split}{n}": words for n, words in enumerate(rng.choice(WORDS, (4, 3)).tolist())}
        write_posteriors(f"{split}.npz", [(key, logits(words, rng)) for key, words in said.items()])
        _write(_lines([key, *words] for key, words in said.items()), f"{split}.txt", f"data/{split}/text")
    _copy("data/test/text", "data/train/text")


def _language_models():
    _plm("lm train text.txt --lexicon lexicon.txt --units 64 --out lm")
    _copy("lm", "exp/lm")
    _copy("lm/words.counts", "words.counts", "shard1", "shard2", "bible_counts", "news_counts")
    _plm("ngram arpa words.counts --order 2 --out small.arpa")
    _copy("small.arpa", "words.arpa", "other.arpa")


def _lattices():
    """The test set's as plm's, and the dev set's as Kaldi's and k2's."""
    decoder = "--tokens tokens.txt --lexicon lexicon.txt --lm small.arpa"
    _plm(f"tune dev.npz dev.txt {decoder} --out tuned.json")
    for split in ("dev", "test"):
        _plm(f"decode {split}.npz {decoder} --method targeted --lattices {split}.lat --out hyp.txt")
    table = _lines([word, n] for n, word in enumerate(["<eps>", *_LEXICON]))
    _write(table, "words.txt", "graph/words.txt", "exp/tri3/graph/words.txt", "data/lang_bpe_500/words.txt")
    _plm("lattice convert dev.lat --words words.txt --to kaldi --out lat.1.gz")
    _plm("lattice convert test.lat --words words.txt --to kaldi --out lat.2.gz")
    _plm("lattice convert dev.lat --words words.txt --to k2 --out dev.pt")
    _copy("lat.1.gz", "exp/tri3/decode/lat.1.gz")
    _copy("dev.pt", "lats/dev0.pt")


def _speech():
    samples, _ = phrases(2)
    soundfile.write("story.wav", samples, RATE)
    _copy("story.wav", "interview.wav", "recordings/story.wav", "chapters/MRK_001.wav")
    _write(_lines([PHRASE] * 2), "story.txt")
    _write(_lines([f"dev{n}", "story.wav"] for n in range(4)), "data/dev/wav.scp")
    with zipfile.ZipFile("bible.zip", "w") as archive:
        archive.writestr("MRK.usfm", _usfm([PHRASE] * 2))
    document = Eaf()
    document.add_tier("tx@A")
    document.add_annotation("tx@A", 0, 1200, " ".join(PHRASE))
    document.to_file("story.eaf")
    _copy("story.eaf", "recordings/story.eaf")
    _copy(STORED, "exp/model", "exp/mboshi/model")
    with Path("exp/model/lexicon.txt").open("a", encoding="utf-8") as lexicon:
        lexicon.write("habari t͡ʃ a i\nza i a\nleo i t͡ʃ\nkaribu t͡ʃ a i\n")
    _copy(ACOUSTIC, "exp/acoustic", "exp/mboshi/acoustic")
    vocabulary = {token: n for n, token in enumerate(["<pad>", "|", *string.ascii_uppercase])}
    folder = Path("facebook/wav2vec2-base-960h")  # a folder comes before a hub name
    wav2vec2(folder, vocabulary, {"tokenizer_class": "Wav2Vec2CTCTokenizer"}, vocab_size=len(vocabulary))


def build():
    """Fill the working folder."""
    rng = np.random.default_rng(0)
    _texts(rng)
    _posteriors(rng)
    _language_models()
    _lattices()
    _speech()


def variables():
    """What the Python examples take the reader to have, once the working folder is filled."""
    rng = np.random.default_rng(0)
    scores = logits(["habari", "za", "leo"], rng)
    samples = rng.normal(0, 0.1, 16000).astype(np.float32)
    recordings = [Recording.from_file("story.wav")]
    supervisions = [SupervisionSegment("one", "story", 0, 0.5, text="ia")]
    return {
        "logits": scores,
        "posteriors": [scores],
        "padded_logits": np.stack([scores, scores]),
        "lengths": [len(scores), 12],
        "pieces": np.array_split(scores, 3),
        "samples": samples,
        "waves": [samples, samples[:12000]],
        "references": ["HABARI ZA LEO", "KARIBU SANA"],
        "tokens": Tokens.from_symbols(TOKENS),
        "lexicon": read_lexicon("lexicon.txt"),
        "word_model": load_model("words.counts"),
        "phone_model": load_model("lm/phones.counts"),
        "train_recordings": recordings,
        "dev_recordings": recordings,
        "train_supervisions": supervisions,
        "dev_supervisions": supervisions,
    }


def fill_project(folder):
    """What a linguist does after `plm train --new`; and the models shrink, to train in seconds."""
    rng = np.random.default_rng(0)
    words = ["kama", "sita", "tumi", "misu", "taki", "suka"]
    verses = rng.choice(words, (20, 5)).tolist()
    _write(_usfm(verses), folder / "bible/MRK.SFM")
    _write(_lift("kusi"), folder / "dictionary.lift")
    (folder / "recordings").mkdir()
    write_story(folder / "recordings/story.wav", rng.choice(words, (50, 4)).tolist(), rng)
    interview = np.concatenate([speak(said, rng) for said in rng.choice(words, (6, 4))])
    soundfile.write(folder / "recordings/interview.wav", interview, RATE)
    soundfile.write("chapters/MRK_001.wav", np.concatenate([speak(verse, rng) for verse in verses]), RATE)
    settings = (folder / "settings.toml").read_text(encoding="utf-8")
    for old, new in {"# tiers": "tiers", '[acoustic]\npreset = "auto"': _SMALL_MODELS}.items():
        assert old in settings
        settings = settings.replace(old, new)
    _write(settings, folder / "settings.toml")
