"""Following a corpus that has moved, without reading it again.

Manifests hold absolute paths. Made anew by a later release, they might hold other utterances or words, and
the models would be trained again. So only their paths are changed, if the stamp shows that nothing else has.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from plm.corpora.manifests import record_lines
from plm.corpora.prepare import SPLITS
from plm.files.atomic import atomic_write
from plm.recipe.experiment import Experiment
from plm.recipe.stages.data import audio_files, manifests_task, read_records
from plm.tasks.stamps import CACHE, Stamps


def follow_moved_corpus(exp: Experiment) -> None:
    task, stamps = manifests_task(exp), Stamps(exp.folder / CACHE)
    for old, new in _possible_moves(exp):
        inputs = [_moved(path, old, new) for path in task.more_inputs()]
        options = {**task.options, "place": [_moved(path, new, old) for path in task.options["place"]]}
        if stamps.why_stale(replace(task, options=options, more_inputs=inputs.copy)) is None:
            for split in SPLITS:
                _rewrite(exp.manifests(split)[0], old, new)
            stamps.restate(task)
            return


def _possible_moves(exp: Experiment) -> Iterator[tuple[Path, Path]]:
    """Yield each pair of an old and a new folder that would put the first recording where a file now is."""
    for audio in audio_files(exp, "train")[:1]:
        for new in (exp.corpus_dir, *exp.corpus_dir.parents):
            yield from (
                (old, new) for old in audio.parents if old != new and _moved(audio, old, new).is_file()
            )


def _moved(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def _rewrite(manifest: Path, old: Path, new: Path) -> None:
    records = read_records(manifest)
    for source in (source for record in records for source in record["sources"]):
        source["source"] = str(_moved(Path(source["source"]), old, new))
    with atomic_write(manifest) as file:
        file.writelines(record_lines(records))
