"""What commands.py times: each command, and the Python call that does the same.

In a command, {name} is an input of command_inputs.py and {out} a fresh folder. The first input sets the size.
A call imports what it needs itself, so that its process holds nothing else.
"""

import re
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

USUAL = {
    "bible": (31_000, "verses"),
    "word_list": (20_000, "different words"),
    "segments": (5_000, "utterances"),
    "lm_text": (20_000, "words"),
    "other_text": (20_000, "words"),
    "own_text": (5_000, "words"),
    "samples": (100, "sentences"),
    "text": (500_000, "words"),
    "counts": (500_000, "words counted"),
    "dev_text": (20_000, "words"),
    "recording": (10, "minutes, one recording"),
    "speech": (10, "minutes"),
    "posteriors": (30, "minutes"),
    "dev": (5, "minutes"),
    "pieces": (3, "minutes, in half seconds"),
    "lattices": (30, "minutes"),
    "reference": (10_000, "words"),
    "hypothesis": (10_000, "words"),
    "intents": (300, "sentences"),
    "recipe": (10, "minutes"),
    "languages": (3_000, "words in each of 3 languages"),
    "snips": (300, "sentences"),
}
LEXICON = "--tokens {model}/acoustic/tokens.txt --lexicon {model}/lexicon.txt"
DECODER = LEXICON + " --lm {model}/lm"


class Files:
    """The paths of the inputs, by name, at a multiple of their usual size; `samples` is just a number."""

    def __init__(self, work, factor, out=None):
        self.work, self.factor, self.out = Path(work), factor, out
        self.samples = round(USUAL["samples"][0] * factor)

    def __getattr__(self, name):
        return self.work / "inputs" / (f"{name}-{self.factor:g}" if name in USUAL else name)

    def __getitem__(self, name):
        return getattr(self, name)


class Case(NamedTuple):
    name: str
    command: str
    call: Callable[[Files], object]
    group: str  # the cases of one group run in order, with the same {out}

    @property
    def names(self):
        return re.findall(r"{(\w+)}", self.command)

    @property
    def inputs(self):
        return [name for name in self.names if name not in ("out", "samples")]


CASES: dict[str, Case] = {}


def case(name, arguments, group=None):
    def register(call):
        CASES[name] = Case(name, f"{name} {arguments}", call, group or name)

    return register


def exhaust(items):
    deque(items, 0)


def decoder(f, lm=None, method="fused"):
    from plm import Decoder

    return Decoder(
        f.model / "acoustic/tokens.txt", f.model / "lexicon.txt", lm or f.model / "lm", method=method
    )


def lattices(f):
    from plm.lattice.formats.files import open_lattices

    return open_lattices(f.lattices / "1.lat")


def experiment(f, make):
    from plm.recipe.settings import read_recipe

    return make(f.recipe / "settings.toml", read_recipe(f.recipe / "settings.toml", []), f.out, 1)


@case("text", "{bible} --lang swa")
def _(f):
    from plm.corpora.texts import read_sentences
    from plm.text.normalise import Normaliser

    exhaust(read_sentences(f.bible, Normaliser("swa")))


@case("lexicon", "{word_list} --lang swa --out {out}/lexicon")
def _(f):
    from plm.lexicon.builder import make_lexicon
    from plm.lexicon.g2p import G2pOptions
    from plm.text.normalise import Normaliser

    make_lexicon([f.word_list], f.out / "lexicon", Normaliser("swa"), G2pOptions())


@case("import", "{segments} --lang swa --out {out}")
def _(f):
    from plm.corpora.corpus import ReadOptions
    from plm.corpora.manifests import write_manifests
    from plm.corpora.speech import read_corpus
    from plm.text.normalise import Normaliser

    write_manifests(f.out, read_corpus(f.segments, ReadOptions(), Normaliser("swa")))


@case("lm train", "{lm_text} --lexicon {spellings} --passes 1 --out {out}/lm")
def _(f):
    from plm.lm.options import LmOptions
    from plm.lm.train import train_lm

    train_lm([f.lm_text], f.spellings, f.out / "lm", LmOptions(passes=1))


@case(
    "lm multilingual",
    "--language a {spellings} {lm_text} --language b {spellings} {other_text} --passes 0.5 --out {out}/lm",
)
def _(f):
    from plm.lm.multilingual import Language, train_multilingual
    from plm.lm.options import LmOptions

    languages = [Language("a", [f.lm_text], f.spellings), Language("b", [f.other_text], f.spellings)]
    train_multilingual(languages, f.out / "lm", LmOptions(passes=0.5))


@case("lm score", "{model}/lm {own_text}")
def _(f):
    from plm.lm.folder import LmFolder
    from plm.lm.score import perplexity

    perplexity(LmFolder(f.model / "lm"), f.own_text)


@case("lm sample", "{model}/lm --count {samples}")
def _(f):
    from plm.lm.folder import LmFolder
    from plm.lm.sample import sample

    exhaust(sample(LmFolder(f.model / "lm").lstm(), f.samples))


@case("ngram count", "{text} --out {out}/counts")
def _(f):
    from plm.ngram.count import count_files

    count_files([f.text], f.out / "counts", order=4)


@case("ngram info", "{counts} --verify")
def _(f):
    from plm.ngram.store import CountStore

    CountStore(f.counts).verify()


@case("ngram arpa", "{counts} --out {out}/arpa")
def _(f):
    from plm.ngram.arpa_write import write_arpa
    from plm.ngram.load import load_trie

    write_arpa(load_trie(f.counts), f.out / "arpa")


@case("ngram compile", "{counts} --out {out}/model")
def _(f):
    from plm.ngram.load import load_model

    load_model(f.counts).save(f.out / "model")


@case("ngram score", "{usual_counts} {dev_text}")
def _(f):
    from plm.ngram.evaluate import evaluate, sentence_batches
    from plm.ngram.mini import Source
    from plm.ngram.options import ModelOptions

    evaluate(Source(f.usual_counts, ModelOptions()), sentence_batches(f.dev_text))


@case("ngram mix", "--dev {dev_text} --out {out}/mixed.json {usual_counts} {counts}")
def _(f):
    from plm.ngram.fit_mixture import mix_models
    from plm.ngram.options import ModelOptions

    mix_models([f.usual_counts, f.counts], f.out / "mixed.json", ModelOptions(), dev=f.dev_text)


@case("posteriors", "{speech} --model {model}/acoustic --out {out}")
def _(f):
    from plm.acoustic.corpus_posteriors import PosteriorWork, export_posteriors
    from plm.acoustic.sources import read_sources

    export_posteriors(PosteriorWork(f.model / "acoustic"), read_sources([f.speech]), f.out)


@case("transcribe", "{recording}/story.wav --model {model}")
def _(f):
    from plm import Transcriber

    return Transcriber(f.model)(f.recording / "story.wav").words


@case("align", "{recording}/story.wav --text {recording}/story.txt --model {model} --out {out}")
def _(f):
    from plm import Aligner

    Aligner(f.model)(f.recording / "story.wav", (f.recording / "story.txt").read_text(encoding="utf-8"))


@case("tune", "{dev}/posteriors.npz {dev}/text " + DECODER + " --out {out}/settings")
def _(f):
    import numpy as np

    from plm import tune
    from plm.text.transcripts import read_transcripts

    tune(decoder(f), np.load(f.dev / "posteriors.npz"), read_transcripts(f.dev / "text"))


@case("decode", "{posteriors}/posteriors.npz " + DECODER + " --lattices {out}/lat --out {out}/hyp")
def _(f):
    from plm.pipeline.batch import decode_file

    decode_file(decoder(f), f.posteriors / "posteriors.npz", f.out / "hyp", lattices=f.out / "lat")


@case("decode --method wfst", "{dev}/posteriors.npz " + LEXICON + " --lm {own_counts} --out {out}/hyp")
def _(f):
    from plm.pipeline.batch import decode_file

    with decoder(f, f.own_counts, "wfst") as opened:
        decode_file(opened, f.dev / "posteriors.npz", f.out / "hyp")


@case("stream", DECODER + " < {pieces}")
def _(f):
    from plm.acoustic.posteriors import read_piped_arrays

    stream = decoder(f).stream()
    with f.pieces.open("rb") as file:
        for piece in read_piped_arrays(file):
            stream.feed(piece)
            assert stream.so_far().text is not None
    return stream.finish().words


@case("lattice convert", "{lattices}/1.lat --to slf --out {out}/slf")
def _(f):
    from plm.lattice.formats.files import save_lattices

    save_lattices(f.out / "slf", lattices(f), "slf")


@case("lattice best", "{lattices}/1.lat")
def _(f):
    from plm.lattice.paths import best_path, path_words

    exhaust(path_words(lattice, best_path(lattice)) for _, lattice in lattices(f))


@case("lattice nbest", "{lattices}/1.lat")
def _(f):
    from plm.lattice.paths import nbest, path_words

    exhaust(path_words(lattice, arcs) for _, lattice in lattices(f) for arcs in nbest(lattice, 10))


@case("lattice oracle", "{lattices}/1.lat --ref {lattices}/text")
def _(f):
    from plm.lattice.editing import oracle

    oracle(lattices(f), f.lattices / "text")


@case("lattice prune", "{lattices}/1.lat --beam 3 --out {out}/lat")
def _(f):
    from plm.lattice.formats.files import save_lattices
    from plm.lattice.prune import prune

    save_lattices(f.out / "lat", ((key, prune(lattice, 3)) for key, lattice in lattices(f)))


def rescoring(name, lm, part, only):
    @case(name, f"{{lattices}}/1.lat --lm {{{lm}}}/{part} --out {{out}}/hyp")
    def _(f):
        from plm.rescore.files import rescore_all
        from plm.rescore.inputs import Inputs
        from plm.rescore.rescorer import Rescorer

        inputs = Inputs([f.lattices / "1.lat"])
        rescore_all(inputs, Rescorer(f[lm] / part, only=only), inputs.weights)


rescoring("rescore", "own_counts", ".", None)
rescoring("rescore --only phones", "model", "lm", "phones")


@case("sweep", "{lattices} --lm {own_counts} --text {lattices}/text --out {out}")
def _(f):
    from plm.rescore.sweep import Grid, sweep

    sweep(f.lattices, f.lattices / "text", f.out, {"lm": f.own_counts}, Grid())


@case("score", "{reference} {hypothesis} --interval")
def _(f):
    from plm.scoring.bootstrap import rate_interval
    from plm.scoring.rates import utterance_errors
    from plm.text.transcripts import read_transcripts

    rate_interval(utterance_errors(read_transcripts(f.reference), read_transcripts(f.hypothesis)))


@case("intent train", "{intents} --epochs 1 --text-epochs 1 --lattice-epochs 1 --out {out}/model")
def _(f):
    from plm.intent.options import IntentOptions
    from plm.intent.rows import read_examples
    from plm.intent.train import train_intents
    from plm.lm.lattice.options import LatticeLmOptions

    options = IntentOptions(epochs=1, lm=LatticeLmOptions(text_epochs=1, lattice_epochs=1))
    train_intents(read_examples(f.intents), f.out / "model", options=options)


@case("intent predict", "{intent_model} {intents}")
def _(f):
    from plm import IntentModel
    from plm.intent.rows import read_examples

    exhaust(IntentModel.load(f.intent_model).predict([row.lattice for row in read_examples(f.intents)]))


@case("train", "{recipe} --nj 1 --exp-dir {out}")
def _(f):
    from plm.recipe.train import model_experiment, train

    train(experiment(f, model_experiment))


def staging(stage):
    @case(f"stage {stage}", "--recipe {recipe} --nj 1 --exp-dir {out}", "stage")
    def _(f):
        from plm.recipe.experiment import make_experiment
        from plm.recipe.runner import run_stage

        run_stage(experiment(f, make_experiment), stage)


for each in ("data", "lexicon", "lm", "acoustic", "graphs", "decode", "rescore", "score"):
    staging(each)


@case("multilingual", "--settings {languages}/study.toml --stage 1 --jobs 1 --exp-dir {out}")
def _(f):
    from plm.studies.multilingual.runner import STAGES, run_study
    from plm.studies.multilingual.settings import read_study

    run_study(read_study(f.languages / "study.toml"), f.out, f.work / "download", STAGES[1:])


@case("snips", "--settings {snips}/study.toml --stage 1 --only authors --jobs 1 --exp-dir {out}")
def _(f):
    from plm.studies.snips.runner import STAGES, run_study
    from plm.studies.snips.settings import read_study

    run_study(read_study(f.snips / "study.toml"), f.out, f.work / "download", STAGES[1:], only=["authors"])
