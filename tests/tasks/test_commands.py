"""The commands that shard write the same bytes in one process, in a pool and on Slurm."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from plm.cli.main import main
from plm.pipeline import recordings
from plm.tasks import shards
from tests.pipeline.transcribe import conftest as tones
from tests.pipeline.transcribe.conftest import PHRASE, RATE, phrases

model, parts = tones.model, tones.parts  # fixtures

NAMES = ["a", "b é", "c"]
LINE = " ".join(PHRASE)


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    for count, name in enumerate(NAMES, 2):
        soundfile.write(folder / f"{name}.wav", phrases(count)[0], RATE)
        (folder / f"{name}.txt").write_text(f"{LINE}.\n" * count, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def commands(audio, model, parts, tmp_path_factory):
    """Each command's arguments, with outputs in the current folder."""
    heard = tmp_path_factory.mktemp("heard") / "posteriors"
    posteriors = ["posteriors", audio, "--model", model / "acoustic", "--out"]
    assert main(list(map(str, [*posteriors, heard]))) == 0
    decode = ["decode", heard / "posteriors.npz", "--tokens", heard / "tokens.txt", "--out", "hyp.txt"]
    decode += ["--lexicon", parts["lexicon"], "--lm", parts["lm"], "--ctm", "a.ctm", "--lattices", "a.lat"]
    formats = ["--format", "json", "--format", "textgrid", "--format", "ctm"]
    return {
        "transcribe": ["transcribe", audio, "--model", model, "--format", "json", "--out", "out"],
        "posteriors": [*posteriors, "out"],
        "align": ["align", audio, "--model", model, *formats, "--out", "out"],
        "decode": decode,
    }


@pytest.mark.parametrize("workers", ["pool", "slurm"])
@pytest.mark.parametrize("command", ["transcribe", "posteriors", "align", "decode"])
def test_every_output_is_that_of_one_process(plm, commands, command, workers, request, tmp_path, monkeypatch):
    def run(name, jobs):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        status, printed, messages = plm(*commands[command], "--jobs", jobs)
        assert status == 0, messages
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        return printed, {file.relative_to(folder): file.read_bytes() for file in files}

    used, run_tasks = [], shards._run

    def noted(tasks, folder, given):
        used.append(type(given).__name__.lower())
        run_tasks(tasks, folder, given)

    monkeypatch.setattr(shards, "_run", noted)
    alone = run("alone", 1)
    assert not used and any(PHRASE[0].encode() in content for content in alone[1].values())
    if workers == "slurm":
        monkeypatch.setenv("SLURM_CONF", str(request.getfixturevalue("slurm")))
        monkeypatch.setenv("PLM_SLURM", "--partition=test --time=10")
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    assert run(workers, 3 if workers == "slurm" else 2) == alone
    assert used == ([] if (command, workers) == ("decode", "pool") else [workers])  # decoding uses threads


@pytest.mark.parametrize(("command", "written"), [("transcribe", "*.txt"), ("align", "times/*.json")])
def test_workers_pass_over_a_bad_recording_and_the_parent_loads_no_model(
    audio,
    model,
    command,
    written,
    tmp_path,
):
    shutil.copytree(audio, tmp_path / "audio")
    (tmp_path / "audio/b.wav").write_bytes(b"no sound")
    (tmp_path / "audio/b.txt").write_text(LINE, encoding="utf-8")
    program = (
        "import sys; from plm.cli.main import main; status = main();"
        "print('loaded:', *{'torch', 'numba'} & set(sys.modules)); sys.exit(status)"
    )
    arguments = [command, tmp_path / "audio", "--model", model, "--out", tmp_path / "out", "--jobs", "2"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    faults = [line for line in done.stderr.splitlines() if line.startswith(f"plm {command}: ")]
    assert done.returncode == 1 and len(faults) == 1 and "audio" in faults[0]
    assert done.stdout.endswith("loaded:\n")
    assert len(list((tmp_path / "out").glob(written))) == len(NAMES)
    assert not list(tmp_path.rglob(".plm-*"))


def test_one_process_writes_each_transcript_before_it_hears_the_next(
    plm, audio, model, tmp_path, monkeypatch
):
    seen, original = [], recordings.transcribe_recording

    def watched(*arguments):
        seen.append(len(list(tmp_path.iterdir())))
        return original(*arguments)

    monkeypatch.setattr(recordings, "transcribe_recording", watched)
    assert plm("transcribe", audio, "--model", model, "--out", tmp_path)[0] == 0
    assert seen == [0, 1, 2]
