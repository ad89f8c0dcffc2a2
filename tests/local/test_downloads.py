"""The download scripts, with stand-ins for apt, curl and git on a PATH that holds no real ones."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

LOCAL = Path(__file__).resolve().parents[2] / "local"
TOOLS = (
    "awk",
    "bash",
    "cat",
    "chmod",
    "cp",
    "dirname",
    "grep",
    "gzip",
    "mkdir",
    "mktemp",
    "mv",
    "rm",
    "sed",
    "tar",
)
CURL = 'url=${*: -1}; cp "$HOME/served/${url##*/}" "${*: -2:1}"'


@pytest.fixture
def download(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (tmp_path / "served").mkdir()
    for tool in TOOLS:
        (programs / tool).symlink_to(shutil.which(tool))
    (programs / "python3").symlink_to(Path(sys.executable).resolve())

    def run(script, *args, **stand_ins):
        for name, body in stand_ins.items():
            program = programs / name.replace("_", "-")
            program.write_text(f"#!/usr/bin/env bash\n{body}\n")
            program.chmod(0o755)
        command = [LOCAL / f"download_{script}.sh", "my data", *args]
        environment = {"PATH": str(programs), "HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, start_new_session=True
        )

    return run


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_demo_without_apt_fails_cleanly_then_succeeds_then_skips(download, tmp_path):
    (tmp_path / "content").mkdir()
    (tmp_path / "content/file").touch()
    shutil.make_archive(tmp_path / "served/asterisk-core-sounds-es-wav-1.6.1", "gztar", tmp_path / "content")
    failed = download("demo_spanish", curl=CURL)
    assert failed.returncode == 1 and "spaRV1909eb.zip" in failed.stderr and "--corpus-dir" in failed.stderr
    assert not any((tmp_path / "my data").iterdir())
    shutil.make_archive(tmp_path / "served/spaRV1909eb", "zip", tmp_path / "content")
    assert download("demo_spanish").returncode == 0
    assert download("demo_spanish", curl="exit 1").returncode == 0
    assert files(tmp_path / "my data") == ["demo_spanish/bible/file", "demo_spanish/prompts/file"]


def test_demo_updates_private_package_lists(download, tmp_path):
    apt = """[[ $* == *Dir::State::Lists=* ]] || exit 100
    if [[ $* == *update ]]; then : >lists/index; exit; fi
    [[ -f lists/index ]] && for name in "${@: -3}"; do : >"${name}_1_all.deb"; done"""
    assert download("demo_spanish", apt_get=apt, dpkg_deb='cp "$2" "$3"').returncode == 0
    assert len(files(tmp_path / "my data/demo_spanish")) == 3


def test_a_failed_clone_leaves_nothing(download, tmp_path):
    assert "could not download" in download("mboshi", git="[[ $1 != fetch ]]").stderr
    assert not any((tmp_path / "my data").iterdir())
    assert download("mboshi", git="[[ $1 != checkout ]] || : >file").returncode == 0
    assert files(tmp_path / "my data") == ["mboshi/file"]


def test_the_swahili_bible_alone(download, tmp_path):
    (tmp_path / "served/Swahili-NT.xml").write_text("<html>Log in to this network</html>")
    assert download("swahili_news", "bible", curl=CURL).returncode == 1
    (tmp_path / "served/Swahili-NT.xml").write_text("<cesDoc></cesDoc>")
    assert download("swahili_news", "bible").returncode == 0
    assert files(tmp_path / "my data") == ["bible/Swahili-NT.xml"]


def test_czech_needs_apt_for_its_speech_but_not_for_its_bible(download, tmp_path):
    (tmp_path / "served/Czech1922Bible.xml").write_text("<bible></bible>")
    assert "--corpus-dir" in download("czech", curl=CURL).stderr
    assert download("czech", "bible").returncode == 0
    apt = 'for name in "${@: -2}"; do : >"${name}_1_all.deb"; done'
    assert download("czech", apt_get=apt, dpkg_deb='cp "$2" "$3"').returncode == 0
    assert files(tmp_path / "my data") == [
        "bible/Czech1922Bible.xml",
        "speech/fillets-ng-data-cs_1_all.deb",
        "speech/fillets-ng-data_1_all.deb",
    ]


def test_multilingual_texts_become_a_sentence_a_line(download, tmp_path):
    served = tmp_path / "served"
    (served / "jv_csui-ud-test.conllu").write_text("# text = Aku mulih.\n# text_en = I go home.\n1\tAku\n")
    (served / "sentence-collector.txt").write_text("bir eki")
    (served / "IOB2_valid.txt").write_text("<html>Log in to this network</html>")
    assert "--text LANGUAGE=FILE" in download("multilingual", "jav", "kaz", curl=CURL).stderr
    assert files(tmp_path / "my data") == ["jav/text.txt"]
    (served / "IOB2_valid.txt").write_text("-DOCSTART- O\nus O\ntort. B-X\nbes O\n\nalty O\n")
    assert download("multilingual", "jav", "kaz").returncode == 0
    texts = ((tmp_path / "my data" / code / "text.txt").read_text() for code in ("jav", "kaz"))
    lines = [line.strip() for text in texts for line in text.splitlines() if line]
    assert lines == ["Aku mulih.", "bir eki", "us tort.", "bes", "alty"]
    assert "no public text is known for mdw" in download("multilingual", "mdw").stderr


def test_espeak_is_unpacked_with_its_libraries(download, tmp_path):
    assert "put it on the PATH" in download("snips", "espeak").stderr
    (tmp_path / "served/espeak-ng").write_text('#!/bin/sh\necho "$ESPEAK_DATA_PATH" "$LD_LIBRARY_PATH" "$@"')
    (tmp_path / "served/espeak-ng").chmod(0o755)
    unpack = 'mkdir -p usr/bin usr/lib/any-linux-gnu/espeak-ng-data; cp "$HOME/served/espeak-ng" usr/bin'
    assert download("snips", "espeak", apt_get=": >cache/archives/a.deb", dpkg_deb=unpack).returncode == 0
    folder = tmp_path / "my data/espeak"
    said = subprocess.run([folder / "espeak-ng", "hello"], env={}, capture_output=True, text=True).stdout
    assert said == f"{folder}/usr/lib/any-linux-gnu " * 2 + "hello\n"


def test_the_next_download_clears_up_after_a_killed_one(download, tmp_path):
    killed = download("mboshi", git="kill -KILL 0")  # its whole group, as a scheduler does
    assert killed.returncode == -signal.SIGKILL
    [left] = (tmp_path / "my data").iterdir()
    start, _, end = left.name.rsplit("-", 2)
    kept = [f"{start}-{os.getpid()}-{end}", f"{start}-2{left.name.removeprefix(start)}"]  # alive; elsewhere
    for name in kept:
        left.with_name(name).mkdir()
    assert download("mboshi", git=":").returncode == 0
    assert {path.name for path in left.parent.iterdir()} == {"mboshi", *kept}
