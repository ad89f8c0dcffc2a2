"""From posteriors to lattices: the decoder's LMs, its tuning, and decoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.posteriors import read_posteriors
from plm.errors import InputError
from plm.lattice.archive import write_lattices
from plm.lattice.lattice import Lattice
from plm.lattice.oracle import oracle_errors
from plm.lattice.paths import best_path, path_words
from plm.lattice.prune import prune
from plm.lm.options import LmOptions
from plm.lm.train import train_lm
from plm.pipeline.decoder import Decoder
from plm.pipeline.tune import tune
from plm.scoring.rates import word_errors
from plm.studies.snips.speech import POSTERIORS, TOKENS, shard_folder
from plm.studies.snips.text import SPLITS, SnipsTexts
from plm.studies.study_tasks import study_task
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts, write_transcripts


@dataclass(frozen=True)
class LatticeOptions:
    lm: LmOptions = field(default_factory=LmOptions)
    beam: float = 2.5  # nats below the best path, once scores are scaled
    max_arcs: int = 60

    def __post_init__(self) -> None:
        if not (0 < self.beam <= 20 and self.max_arcs >= 1):
            raise InputError("beam must be above 0 and at most 20, and max_arcs 1 or more")


def lattice_file(exp: Path, split: str) -> Path:
    return exp / "lattices" / f"{split}.lat"


def best_file(exp: Path, split: str) -> Path:
    return exp / "lattices" / f"{split}.txt"


def decoding_tasks(text: SnipsTexts, exp: Path, options: LatticeOptions) -> Iterator[Task]:
    lm, tuned = exp / "decoder" / "lm", exp / "decoder" / "settings.json"
    shards = {split: [shard_folder(exp, shard) for shard in text.shards(split)] for split in SPLITS}
    work = partial(_train, text.plain, lm, options.lm)
    yield study_task(exp, "decoder/lm", work, [text.plain], [lm], {"lm": options.lm}, cost=100)
    work = partial(_tune, shards["valid"], text.transcripts("valid"), lm, tuned)
    yield study_task(
        exp, "decoder/tune", work, [*shards["valid"], text.transcripts("valid"), lm], [tuned], cost=60
    )
    for split in SPLITS:
        references, outputs = text.transcripts(split), (lattice_file(exp, split), best_file(exp, split))
        yield study_task(
            exp,
            f"lattices/{split}",
            partial(_decode, shards[split], references, lm, tuned, *outputs, options),
            [*shards[split], references, lm, tuned],
            outputs,
            {"beam": options.beam, "max_arcs": options.max_arcs},
            cost=2 * len(shards[split]),
        )


def _train(plain: Path, out: Path, options: LmOptions) -> dict[str, Any]:
    train_lm([plain], None, out, options)
    return {}


def _opened(shards: Sequence[Path], lm: Path, tuned: Path | None) -> tuple[Decoder, dict[str, np.ndarray]]:
    files = [read_posteriors(shard / POSTERIORS) for shard in shards]
    decoder = Decoder(shards[0] / TOKENS, lm=lm, settings=tuned, frame_seconds=files[0].frame_seconds)
    return decoder, {key: scores for file in files for key, scores in file.items()}


def _tune(shards: Sequence[Path], references: Path, lm: Path, out: Path) -> dict[str, Any]:
    tune(*_opened(shards, lm, None), read_transcripts(references)).write(out)
    return {}


def _decode(
    shards: Sequence[Path],
    references: Path,
    lm: Path,
    tuned: Path,
    out: Path,
    best_out: Path,
    options: LatticeOptions,
) -> dict[str, Any]:
    decoder, posteriors = _opened(shards, lm, tuned)
    scale = decoder.settings.posterior_scale
    decoder.settings = decoder.settings.with_values(lattice_beam=options.beam / scale)
    lattices = {
        key: calibrated(decoder(scores).lattice, scale, options) for key, scores in posteriors.items()
    }
    best = {key: path_words(lattice, best_path(lattice)) for key, lattice in lattices.items()}
    write_lattices(out, lattices.items())
    write_transcripts(best_out, best)
    said = read_transcripts(references)
    errors = word_errors(said, best)
    return {
        "utterances": len(lattices),
        "seconds": sum(map(len, posteriors.values())) * decoder.frame_seconds,
        "words": errors.length,
        "errors": errors.total,
        "oracle_errors": sum(oracle_errors(lattice, said[key]) for key, lattice in lattices.items()),
        "word_arcs": sum(lattice.num_word_arcs for lattice in lattices.values()),
    }


def calibrated(lattice: Lattice, scale: float, options: LatticeOptions) -> Lattice:
    """Prune the lattice, and scale it so that `exp(total)` gives the tuned word confidences."""
    return prune(replace(lattice, total=scale * lattice.total), options.beam, options.max_arcs)
