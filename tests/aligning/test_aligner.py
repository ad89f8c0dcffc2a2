import csv
import json
import pickle
import random
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pympi.Elan import Eaf

from plm import Aligner, AlignOptions, InputError
from plm.aligning import aligner as aligner_module
from plm.aligning.batch import AlignWork, align_all, align_recording, plan_jobs, write_results
from plm.aligning.cutting import DOUBTFUL, NOT_SAID, SCRAP, UNPRONOUNCEABLE
from plm.aligning.graph import END
from plm.aligning.inputs import read_material
from plm.aligning.script import split_passages
from plm.aligning.spellings import TokenSpeller
from plm.annotations.files import read_document
from plm.corpora.channels import OTHER_CHANNELS
from plm.corpora.corpus import ReadOptions
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import read_corpus
from plm.pipeline.bundle import Model
from plm.text.normalise import Normaliser
from plm.text.tokens import Tokens
from tests.pipeline.test_vocabularies import KINDS, TEXT

LETTERS = "abdeghijklmnoprstuwz"
PAUSE = "." * 10  # a second
ONE, TWO, THREE = "mtu alikuja akaona mji", "wote ni weupe sana leo", "habari hizo zilienea kote"


@dataclass
class Planted:
    """Hears a symbol, or silence for `.`, every 0.1 s."""

    tokens: Tokens = Tokens.from_symbols(["<blk>", "|", *LETTERS])  # noqa: RUF009
    sample_rate: int = 8000
    frame_seconds: float = 0.02

    def frames(self, said):
        scores = np.full((5 * len(said), len(self.tokens)), -9, np.float32)
        best = np.zeros(len(scores), int)
        best[::5] = [self.tokens.symbols.index({" ": "|", ".": "<blk>"}.get(one, one)) for one in said]
        scores[range(len(best)), best] = 0
        return scores


def align(said, text, model=None, **given):
    model = model or Planted()
    return Aligner(model, **given).from_posteriors(model.frames(said), text)


def faults(alignment):
    return [(one.text, one.fault) for one in alignment.utterances]


def test_words_and_phones_have_their_planted_times():
    result = align("..........mtu ana..........", "Mtu, ana!")
    assert [word[:4] for word in result.words] == [("mtu", 1.0, 1.3, 1.0), ("ana", 1.4, 1.7, 1.0)]
    assert result.phones[:3] == [("m", 1.0, 1.1), ("t", 1.1, 1.2), ("u", 1.2, 1.3)]
    assert [(one.text, one.begin, one.end) for one in result.kept] == [("mtu ana", 0.5, 2.2)]


def test_headings_skipped_verses_and_rewordings():
    said = PAUSE.join(["sura ya pili".replace("y", "i"), ONE, "wote ni wadogo sana leo", THREE, "mwisho"])
    result = align(said, [ONE, "jambo hili halikusomwa", TWO, THREE, "wala hili"])
    assert [fault for _, fault in faults(result)] == ["", NOT_SAID, DOUBTFUL, "", NOT_SAID]
    assert [one.words[0].begin for one in result.kept] == [said.index(ONE) / 10, said.index(THREE) / 10]


def test_speech_that_the_text_lacks_inside_a_sentence_is_doubtful():
    assert faults(align("mtu alikuja hapa pale akaona mji", ONE)) == [(ONE, DOUBTFUL)]


def test_a_number_is_cut_out_or_passed_over_or_spelt():
    said, text = "watu wote saba walikuja", "3 watu wote 7 walikuja"
    assert faults(align(said, text)) == [
        ("3", NOT_SAID),
        ("watu wote", ""),
        ("7", UNPRONOUNCEABLE),
        ("walikuja", ""),
    ]
    assert faults(align(said, text[2:], lang="swa")) == [(said, "")]


def test_numbers_in_a_row_are_timed_only_where_pauses_part_them():
    text = "Namba ni 780 802. 1994 ulikuwa mwaka mzuri."
    said = PAUSE.join(["namba ni saba", "nane", "tisa ulikuwa mwaka mzuri"])
    result = align(said, text)
    begins = {word.word: word.begin for word in result.words if word.word.isdigit()}
    assert begins == {n: said.index(w) / 10 for n, w in (("780", "saba"), ("802", "nane"), ("1994", "tisa"))}
    result = align(said.replace(PAUSE, " ", 1), text)
    assert faults(result)[1:4] == [(number, UNPRONOUNCEABLE) for number in begins]
    assert not any(word.word.isdigit() for word in result.words)
    assert align("saba" + PAUSE + "nane", "7 8").text == "7 8"


@pytest.mark.parametrize("seed", range(150))
def test_no_word_is_lost_or_timed_over_anothers_speech(seed):
    """Words with no spelling are said in letters that no other word has. Any word may be unsaid."""
    rng = random.Random(seed)
    sentences, said, spans = [], "", {}
    for _ in range(rng.randint(1, 5)):
        sentences.append(words := [])
        is_read = rng.random() < 0.8
        for _ in range(rng.randint(1, 7)):
            number, sound = len(spans), "".join(rng.sample(LETTERS[:-3], 7))
            word = rng.choice([sound, sound, sound, str(number), "я" * (number + 1)]) if number else sound
            words.append(word)
            spans[word] = None
            if is_read and rng.random() < 0.85:
                sound = sound if word == sound else "".join(rng.choices("uwz", k=rng.randint(2, 9)))
                spans[word] = len(said) / 10, (len(said) + len(sound)) / 10
                said += sound + rng.choice([" ", " ", "..", PAUSE, 4 * PAUSE])
    result = align(said + ".", list(map(" ".join, sentences)), options=AlignOptions(max_seconds=3))
    assert result.text.split() == list(spans)
    for word in result.words:
        others = (span for other, span in spans.items() if span and other != word.word)
        assert word.begin < word.end
        assert all(word.end <= begin + 1e-6 or end <= word.begin + 1e-6 for begin, end in others), word
    read_whole = [word for words in sentences if all(map(spans.get, words)) for word in words]
    assert {word for word in read_whole if word.isascii() and word.isalpha()} <= {
        w.word for w in result.words
    }
    assert all(spans[word] for one in result.kept for word in one.text.split())


def test_long_sentences_are_cut_at_pauses():
    said, options = f"{ONE}....{TWO}.....{THREE}", AlignOptions(max_seconds=4)
    assert faults(align(said, f"{ONE} {TWO} {THREE}", options=options)) == [(ONE, ""), (TWO, ""), (THREE, "")]
    assert faults(align(ONE + 5 * PAUSE + TWO, f"{ONE} {TWO}")) == [(ONE, ""), (TWO, "")]


def test_a_word_does_not_reach_across_a_pause_for_a_phone():
    result = align("habari hizo zilienea kot" + 5 * PAUSE + "eneo", THREE)
    assert result.words[-1].end < 3


def test_a_scrap_is_not_kept():
    assert faults(align("na" + 5 * PAUSE + TWO, f"na {TWO}")) == [("na", SCRAP), (TWO, "")]


def test_a_chapter_survives_a_quotation_and_a_long_skip():
    rng = random.Random(0)
    verses = [" ".join("".join(rng.choices(LETTERS, k=5)) for _ in range(8)) for _ in range(100)]
    read = verses[:30] + verses[70:]
    result = align("...".join([verses[20], *read]), verses)
    assert [one.text for one in result.kept] == read


def test_variants_capitals_and_pieces():
    result = align("tu wa", "two wa", lexicon={"two": ["t o", "t u"], "wa": "w a"})
    assert [phone.phone for phone in result.phones] == list("tuwa")
    capitals = Planted(Tokens.from_symbols(["<blk>", "|", *LETTERS.upper()]))
    assert faults(align(ONE.upper(), ONE, capitals)) == [(ONE, "")]
    pieces = Planted(Tokens.from_symbols(["<blk>", "▁", "▁ma", "▁m", "am", "a", "m", "ma"]))
    result = align(["▁m", "am", "a", "▁ma", "ma"], "mama mama", pieces)
    assert [phone.phone for phone in result.phones] == ["▁m", "am", "a", "▁ma", "ma"]


@pytest.mark.parametrize("has_lexicon", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_any_tokenizers_pieces_are_aligned(kind, has_lexicon):
    symbols, encode, _ = KINDS[kind]()
    model = Planted(Tokens.from_symbols([*symbols, "<blk>"]))
    texts = [TEXT[0], "they don't know", TEXT[3], "我们用"]
    for text in [*texts, *(["ünd 語"] if kind in ("byte fallback", "gpt2") else [])]:
        if kind in ("byte fallback", "gpt2", "icefall"):
            text = text.replace("П", "")  # no other token has the bytes of its small letter
        ids, words = encode(text), Normaliser("und")(text)
        scores = np.full((5 * len(ids), len(model.tokens)), -9, np.float32)
        scores[:, -1], scores[range(0, len(scores), 5), ids] = -1e-9, 0
        scores[::5, -1] = -9
        lexicon = {word: [tuple(word)] for word in [*words, "well"]} if has_lexicon else None
        result = Aligner(model, lexicon=lexicon).from_posteriors(scores, text)
        assert [(word.word, word.confidence) for word in result.words] == [(word, 1) for word in words]
        assert not any(one.fault for one in result.utterances)
        assert all(phone.phone == symbols[ids[round(10 * phone.begin)]] for phone in result.phones)


def test_pieces_that_cannot_finish_a_word_do_not_spell_it():
    speller = TokenSpeller(Tokens.from_symbols(["<blk>", "▁ab", "▁a", "bc", "c"]), {}, Normaliser("und"))
    assert speller(["abc", "abb"]) == {"abc": [(0, 1, 2), (0, 2, 1), (1, END, 3), (2, END, 4)], "abb": []}
    assert speller(["cab"]) == {"cab": []}  # only a word can begin with ▁


@pytest.mark.parametrize("samples", [0, 3, 16000])
def test_silence_holds_nothing(samples):
    model = Planted()
    model.posteriors = lambda utterances: ((key, model.frames("a")) for key, _ in utterances)
    assert faults(Aligner(model)(np.zeros(samples, np.float32), ONE, 8000)) == [(ONE, NOT_SAID)]


def test_useless_texts_are_refused():
    for text, message in ((" … ", "no words"), ("fix quay", "cannot spell")):
        with pytest.raises(InputError, match=message):
            align(ONE, text)


def test_passages():
    text = "1 One line\nwraps. Then\n\n2 Two.\r\n3 Three, etc. too"
    expected = ["One line wraps.", "Then", "Two.", "Three, etc. too"]
    assert [passage.text for passage in split_passages(text)] == expected


@pytest.fixture
def record(monkeypatch, tmp_path):
    """Writes a recording whose samples are the codes of what is said, for a model that reads them."""
    model = Planted()

    def hear(_, blocks, speech):
        codes = np.rint(np.concatenate(list(blocks))[400::800] * 256).astype(int)
        yield type("Piece", (), {"begin": 0}), model.frames([chr(code) for code in codes])

    monkeypatch.setattr(aligner_module, "speech_posteriors", hear)
    monkeypatch.setattr(aligner_module, "open_model", lambda *_, **__: Model(model, "greedy"))
    (tmp_path / "in").mkdir()

    def write(name, said):
        soundfile.write(path := tmp_path / "in" / name, np.repeat([*map(ord, said)], 800) / 256, 8000)
        return path

    return write


def corpus_of(folder):
    records = read_corpus(folder, ReadOptions()).supervisions.values()
    return [(one["id"], one["start"], one["text"]) for one in records]


def test_an_audio_bible_becomes_a_corpus(plm, record, tmp_path):
    record("MRK_002.wav", PAUSE.join(["sura", ONE, THREE]))
    record("track.wav", TWO)
    record("intro.wav", ONE)
    (tmp_path / "in" / "MRK_003.wav").write_text("broken")
    (bible := tmp_path / "b.usfm").write_text(
        f"\\id MRK\n\\c 1\n\\v 1 {TWO}\n\\c 2\n\\s Sura\n\\v 1 {ONE}.\n\\v 2 {TWO}\n\\v 3 {THREE}\n"
    )
    (table := tmp_path / "t.csv").write_text("file,book,chapter\ntrack.wav,Mark,1\n")
    command = "align", tmp_path / "in", "--bible", bible, "--chapters", table, "--model", "m"
    status, printed, errors = plm(*command, "--out", out := tmp_path / "out")
    assert status == 1 and "intro: names no book" in errors and "MRK_003: the audio is" in errors
    assert "kept 3 utterances" in printed and f"dropped 1: {NOT_SAID}" in printed
    assert corpus_of(out) == [("MRK_002-0001", 0.9, ONE), ("MRK_002-0003", 4.1, THREE), ("track", 0, TWO)]
    (row,) = csv.DictReader((out / "dropped.tsv").read_text().splitlines(), delimiter="\t")
    assert (row["verse"], row["text"]) == ("MRK 2:2", TWO)
    assert "--force" in plm(*command, "--out", out)[2]
    assert "not an earlier output" in plm(*command, "--out", tmp_path / "in", "--force")[2]


def test_a_table_of_chapters_as_spreadsheets_save_it_and_its_mistakes(record, tmp_path):
    audio = record("1, 2.wav", TWO)
    (bible := tmp_path / "b.usfm").write_text(f"\\id MRK\n\\c 1\n\\v 1 {TWO}\n\\c 2\n\\v 1 {ONE}\n")

    def verses(rows):
        (table := tmp_path / "t.csv").write_text(rows)
        material = read_material(audio, bible=bible, chapters=table)
        return [verse.text for verse in material.text_of(*material.corpus.supervisions.values())]

    assert verses('My chapters\nfile,book,chapter\n"1, 2.wav","MRK",1\n,,\n') == [TWO]
    assert verses(";1,\u00a02.wav;;MRK;1") == [TWO]
    mistakes = {"a,MRK,1": "lists none", "a,MRK,1\na,MRK,2": "two chapters", "a.wav,MRK,": "no chapter"}
    for rows, message in mistakes.items():
        with pytest.raises(InputError, match=message):
            verses(rows)


def test_aligned_text_is_not_respelt_again_for_training(record, tmp_path):
    audio = record("r.wav", "shule ni nzuri")
    audio.with_suffix(".txt").write_text("Sule ni nzuri")
    normaliser = Normaliser("swa", respellings={"s": "sh"})
    align_all(AlignWork(Planted(), normaliser=normaliser), read_material(audio), tmp_path / "out")
    (kept,) = read_corpus(tmp_path / "out", ReadOptions(), normaliser).supervisions.values()
    assert kept["text"] == "shule ni nzuri"


def test_every_format_holds_the_same_times(plm, record, tmp_path):
    audio = record("a b.wav", f"..mtu{PAUSE}ana..")
    audio.with_suffix(".txt").write_bytes("\ufeffmtu\r\nana\r\n".encode())
    formats = [f"--format={name}" for name in ("json", "ctm", "TextGrid", "eaf", "rttm", "srt", "vtt")]
    assert plm("align", audio.parent, "--model", "m", "--out", tmp_path / "out", *formats)[0] == 0
    times, words = tmp_path / "out" / "times", [(0.2, 0.5, "mtu"), (1.5, 1.8, "ana")]
    assert (times / "a_b.ctm").read_text() == "a_b 1 0.200 0.300 mtu 1.000\na_b 1 1.500 0.300 ana 1.000\n"
    assert (times / "a_b.phones.ctm").read_text().splitlines()[1] == "a_b 1 0.300 0.100 t 1.000"
    utterances = json.loads((times / "a_b.json").read_text())["utterances"]
    assert [[(w["begin"], w["end"], w["word"]) for w in one["words"]] for one in utterances] == [
        [w] for w in words
    ]
    grid = textgrid.openTextgrid(times / "a_b.TextGrid", includeEmptyIntervals=False)
    assert list(map(tuple, grid.getTier("words").entries)) == words
    eaf = Eaf(times / "a_b.eaf")
    assert eaf.get_annotation_data_for_tier("utterances words") == [(200, 500, "mtu"), (1500, 1800, "ana")]
    assert eaf.get_annotation_data_for_tier("phones")[1] == (300, 400, "t")
    for suffix in ("json", "ctm", "rttm", "TextGrid", "eaf"):
        assert [(w.begin, w.end, w.word) for w in read_document(times / f"a_b.{suffix}").words] == words
    for suffix in ("srt", "vtt"):
        assert [(s.begin, s.end, s.text) for s in read_document(times / f"a_b.{suffix}").segments] == words


def test_jobs_pickle_and_their_results_go_through_json(record, tmp_path):
    audio = record("r.wav", ONE + PAUSE + TWO)
    audio.with_suffix(".txt").write_text(f"{ONE}\n{THREE}\n{TWO}")
    record("s.wav", ONE).with_suffix(".txt").write_text("fix quay")
    material = read_material(audio.parent)
    jobs = pickle.loads(pickle.dumps(plan_jobs(material, faults := [])))
    results = [align_recording(Aligner(Planted()), job) for job in jobs]
    stored = json.loads(json.dumps(results))
    assert stored == results
    outcome = write_results(material.corpus, stored, tmp_path / "out", ["json"], faults)
    assert [text for *_, text in corpus_of(tmp_path / "out")] == [ONE, TWO]
    assert outcome.corpus.dropped.by_reason() == {NOT_SAID: ["r-0002"]} and outcome.faults[0].startswith(
        "s: the model"
    )


def test_a_corpus_keeps_its_places_and_speakers(plm, record, tmp_path):
    folder = record("r.wav", PAUSE.join([ONE, TWO, THREE])).parent
    for name, text in {
        "wav.scp": "r r.wav\n",
        "segments": "u r 3.0 5.6\nv r 6.0 8.9\n",
        "text": f"u {TWO} [noise]\nv {ONE}\n",
        "utt2spk": "u ali\nv ali\n",
    }.items():
        (folder / name).write_text(text)
    assert plm("align", folder, "--model", "m", "--out", tmp_path / "out")[0] == 0
    (kept,) = read_corpus(tmp_path / "out", ReadOptions()).supervisions.values()
    assert (kept["id"], kept["speaker"], kept["alignment"]["word"][0][:3]) == ("u", "ali", ["wote", 3.2, 0.4])
    assert {one.speaker for one in read_document(tmp_path / "out/times/r.json").segments} == {"ali"}


def test_a_wrong_guess_at_a_tiers_channel_is_put_right(record, tmp_path):
    tracks = [soundfile.read(record("r.wav", text.ljust(30, ".")))[0] for text in (ONE, TWO)]
    soundfile.write(tmp_path / "in/r.wav", np.transpose(tracks), 8000)
    (tmp_path / "in/r.txt").write_text(TWO)
    material = read_material(tmp_path / "in")
    [supervision] = material.corpus.supervisions.values()
    supervision["channel"], supervision["custom"][OTHER_CHANNELS] = 0, [[1]]
    [kept] = align_recording(Aligner("m"), *plan_jobs(material, []))["kept"]
    assert (kept["channel"], kept["text"]) == (1, TWO)


def test_imported_text_is_not_respelt_again_for_aligning(record, tmp_path):
    folder = record("r.wav", "shule ni nzuri").parent
    (folder / "wav.scp").write_text("u r.wav")
    (folder / "text").write_text("u Sule ni nzuri")
    normaliser = Normaliser("swa", respellings={"s": "sh"})
    write_manifests(tmp_path / "imported", read_corpus(folder, ReadOptions(), normaliser))
    align_all(
        AlignWork(Planted(), normaliser=normaliser), read_material(tmp_path / "imported"), folder / "out"
    )
    (kept,) = read_corpus(folder / "out", ReadOptions(), normaliser).supervisions.values()
    assert kept["text"] == "shule ni nzuri"


def test_a_long_name_and_speech_up_to_the_last_sample(record, tmp_path):
    audio = record(f"{'long_' * 20}1.wav", ONE)
    audio.with_suffix(".txt").write_text(ONE)
    material = read_material(audio)
    material.corpus.recordings[audio.stem]["duration"] -= 1 / 44100  # resampling rounds the length up
    align_all(AlignWork(Planted()), material, tmp_path / "out", ["textgrid"])
    grid = textgrid.openTextgrid(tmp_path / "out/times" / f"{audio.stem}.TextGrid", False)
    assert list(map(tuple, grid.getTier("utterances").entries)) == [(0, 2.2, ONE)]


def test_a_ctm_is_in_the_order_of_time(record, tmp_path):
    folder = record("r.wav", ONE + PAUSE + TWO).parent
    (folder / "wav.scp").write_text("r r.wav")
    (folder / "segments").write_text("ali r 3.0 5.4\nana r 0 2.5")
    (folder / "text").write_text(f"ali {TWO}\nana {ONE}")
    align_all(AlignWork(Planted()), read_material(folder), tmp_path / "out", ["ctm"])
    assert (tmp_path / "out/times/r.ctm").read_text().split()[4::6] == f"{ONE} {TWO}".split()


def test_quoted_and_supplied_words_are_not_tags():
    model, text = Planted(), "<<Mtu>> alikuja [akaona] <mji>"
    assert faults(Aligner(model).from_posteriors(model.frames(ONE), text, source="bible")) == [(ONE, "")]
    assert faults(align(ONE, text + " [noise]")) == [(ONE, "")]
    assert faults(align("mtu alikuja", text)) == [(ONE, DOUBTFUL)]


def test_a_name_does_not_join_the_lines_of_a_text_in_lower_case():
    lines = [ONE, "Juma alisema", TWO]
    assert [passage.text for passage in split_passages("\n".join(lines))] == lines


def test_an_alignment_inside_its_source_is_not_read_as_corpus(plm, record, tmp_path):
    folder = record("r.wav", ONE).parent
    (folder / "r.txt").write_text(ONE)
    command = "align", folder, "--model", "m", "--out", folder / "out", "--format=eaf", "--format=text"
    assert plm(*command)[0] == 0
    status, printed, _ = plm(*command, "--force")
    assert status == 0 and "folders that plm align wrote" in printed
    assert corpus_of(folder) == corpus_of(folder / "out") == [("r", 0, ONE)]


def test_unwritten_speech_is_cut_out_and_counted(plm, record, tmp_path):
    folder = record("r.wav", PAUSE.join([ONE, THREE, TWO])).parent
    (folder / "r.txt").write_text(f"{ONE} xxx {TWO}")
    record("s.wav", ONE).with_suffix(".txt").write_text("%ignore%")
    status, printed, _ = plm("align", folder, "--model", "m", "--out", tmp_path / "out")
    assert status == 0 and "dropped 1: some of the speech is" in printed and "to be ignored (s" in printed
    first, second = read_corpus(tmp_path / "out", ReadOptions()).supervisions.values()
    assert (first["text"], second["text"]) == (ONE, TWO)
    assert second["start"] - first["start"] - first["duration"] > 0.1 * len(THREE)
