"""From a recording of any length to timed words."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from plm.acoustic.long_audio import hearing, sound_of, speech_posteriors, voice_blocks
from plm.annotations.document import Document, Segment, fit_spans
from plm.annotations.splitting import Joiner, alternatives
from plm.audio.files import probe
from plm.audio.speech_detection import SpeechOptions
from plm.errors import InputError
from plm.files.ids import file_id
from plm.lattice.lattice import Lattice
from plm.lattice.splicing import within
from plm.lattice.word import Word, stretches
from plm.pipeline.bundle import Model, open_model
from plm.pipeline.decoder import LexiconSource
from plm.pipeline.hot_words import HotWords
from plm.pipeline.segmenting import cut_to_length
from plm.pipeline.sentences import decode_sentences
from plm.pipeline.settings import Settings
from plm.progress import Progress
from plm.speakers.known import read_voices
from plm.speakers.labelling import Speakers, check_speakers, with_speakers
from plm.text.unspaced import join_words

log = logging.getLogger(__name__)


class Transcriber:
    """`Transcriber("exp/model")("story.wav").text`

    model: a model folder, an acoustic model's folder or a hub name. The keywords from `lang` to
    `allow_code` take the place of its own parts, as in `open_model`. With `plain`, texts are the
    normalised words, and not in the style of the transcripts. With `speakers`, which is "auto" or their
    number, each segment has a speaker.
    """

    def __init__(
        self,
        model: str | Path | Model,
        *,
        lang: str | None = None,
        lm: str | Path | None = None,
        lexicon: str | Path | None = None,
        settings: Settings | str | Path | None = None,
        method: str | None = None,
        allow_code: bool = False,
        speech: SpeechOptions | None = None,
        hot_words: HotWords | None = None,
        new_words: LexiconSource | None = None,
        plain: bool = False,
        speakers: Speakers | None = None,
    ) -> None:
        if speakers is not None:
            check_speakers(speakers)
        if not isinstance(model, Model):
            model = open_model(
                model,
                lang=lang,
                lm=lm,
                lexicon=lexicon,
                settings=settings,
                method=method,
                allow_code=allow_code,
            )
        elif any((lang, lm, lexicon, settings, method, allow_code)):
            raise InputError("the model is open already; give its language, parts and method to open_model")
        self.model, self.speakers = model, speakers
        self._known = read_voices(model.voices) if speakers and model.voices else {}
        self.speech, self.decoder = speech, self.model.decoder()
        self._join = model.normaliser.join if model.normaliser else join_words
        self._writer = None if plain else model.writer()
        self._words: dict[str, Any] = {"hot_words": hot_words, "new_words": new_words}
        if hot_words or new_words:  # a fault in them is no fault of the first recording
            self.decoder(np.zeros((0, len(self.decoder.tokens)), np.float32), **self._words)

    def __call__(
        self, audio: str | Path | np.ndarray, rate: int | None = None, *, channel: int | None = None
    ) -> Document:
        """Transcribe a file, or mono samples at `rate`.

        Unless one is chosen, channels are mixed. Speakers who have a channel each are heard apart.
        """
        lengths = Counter[int | None]()

        def counted(voice: int | None, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            for block in blocks:
                lengths[voice] += len(block)
                yield block

        voices = voice_blocks(audio, rate, self.model.acoustic.sample_rate, channel)
        found = self._in_order(
            {voice: counted(voice, blocks) for voice, blocks in voices.items()}, audio, rate
        )
        segments = [segment for segment in found if segment.words]
        duration = max(lengths.values(), default=0) / self.model.acoustic.sample_rate
        source = (file_id(Path(audio)), str(audio)) if isinstance(audio, str | Path) else ("", "")
        document = Document(segments, duration, *source)
        if self.speakers:
            document = with_speakers(document, sound_of(audio, rate), self.speakers, self._known, self._join)
        return self.written(document)

    def written(self, document: Document, *, her_segments: bool = False) -> Document:
        """Write each draft's text from its words, as the model's transcripts were written.

        `her_segments` says that a person set the segments' ends. A model without a style changes nothing.
        """
        return self._writer(document, her_segments=her_segments) if self._writer else document

    def segments(
        self, audio: str | Path | np.ndarray, rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Segment]:
        """Yield each stretch of speech as soon as it is decoded, even if its best text has no word.

        Where speakers have a channel each, all are decoded first, so that they come in order of time.
        Each is written as if it stood alone. With `speakers`, they are those of the whole document.
        """
        if self.speakers:
            return iter(self(audio, rate, channel=channel).segments)
        voices = voice_blocks(audio, rate, self.model.acoustic.sample_rate, channel)
        return (self.written(Document([one])).segments[0] for one in self._in_order(voices, audio, rate))

    def decode(self, frames: np.ndarray, begin: float, end: float) -> Segment:
        """Decode the log-posteriors of one utterance, which was said between these times."""
        transcript = self.decoder(frames, **self._words)
        return _segment(transcript.words, transcript.lattice, begin, (begin, end), None, self._join)

    def join(self, words: Iterable[str]) -> str:
        """Write words as running text."""
        return self._join(words)

    def _in_order(
        self,
        voices: Mapping[int | None, Iterable[np.ndarray]],
        audio: str | Path | np.ndarray,
        rate: int | None,
    ) -> Iterator[Segment]:
        progress, length = Progress(log), cache(partial(_seconds, audio, rate))

        def reach(number: int, end: float) -> None:
            if progress.is_due():  # only then is the length worth finding
                done = (number + end / length()) / len(voices) if length() else None
                progress.log("transcribed %.1f minutes", end / 60, done=done)

        # The voices are read one after another, since they share the file's decoder.
        segments = chain.from_iterable(
            self.plain_segments(blocks, self.speech or SpeechOptions(), voice, partial(reach, number))
            for number, (voice, blocks) in enumerate(voices.items())
        )
        return iter(sorted(segments, key=lambda segment: segment.begin)) if len(voices) > 1 else segments

    def plain_segments(
        self,
        blocks: Iterable[np.ndarray],
        speech: SpeechOptions,
        channel: int | None = None,
        reach: Callable[[float], None] = lambda _: None,
    ) -> Iterator[Segment]:
        """Decode one voice's samples, which have the model's rate. `reach` is told each segment's end."""
        acoustic = self.model.acoustic
        heard = speech_posteriors(acoustic, blocks, hearing(acoustic, speech))
        decode, rough = partial(self.decoder, **self._words), self.decoder.rough(**self._words)
        sentences = decode_sentences(heard, acoustic, decode, rough, speech.pause)
        decoded = (
            (_segment(one.words, one.lattice, one.origin, one.span, channel, self._join), one.ends_at_pause)
            for one in sentences
        )
        for segment in cut_to_length(decoded, speech, self._join):
            yield segment
            reach(segment.end)

    def close(self) -> None:
        self.decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _segment(
    words: list[Word],
    lattice: Lattice,
    origin: float,
    span: tuple[float, float],
    channel: int | None,
    join: Joiner,
) -> Segment:
    """The times of the words and the lattice count from `origin`. A segment's are whole milliseconds."""
    begin, end = (int(1000 * edge + 1e-6) / 1000 for edge in span)
    times = fit_spans([(origin + float(word.begin), origin + float(word.end)) for word in words], begin, end)
    timed = tuple(
        word._replace(begin=first, end=last, confidence=round(word.confidence or 0.0, 4))
        for word, (first, last) in zip(words, times, strict=True)
    )
    text = join(stretches(words))
    return Segment(
        begin,
        end,
        text,
        timed,
        channel=channel,
        alternatives=alternatives(lattice, text, join),
        checked=False,
        lattice=within(lattice, begin - origin, end - origin),
    )


def _seconds(audio: str | Path | np.ndarray, rate: int | None) -> float:
    """Return a recording's length, or 0 if it is not known, as for a pipe."""
    if not isinstance(audio, str | Path):
        return len(audio) / rate if rate else 0.0
    info = probe(Path(audio)) if Path(audio).is_file() else None
    return info.frames / info.rate if info else 0.0
