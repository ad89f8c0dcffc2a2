import json
import subprocess
from pathlib import Path

import pytest

from plm.graph.lang import write_lexicon_fsts
from plm.lexicon.lang_dir import write_lang_dir

# As icefall loads them; prints the word sequences that each token sequence can be read as.
READ = """
import json, sys, k2, torch
lang = sys.argv[1]
tokens, words = (k2.SymbolTable.from_file(f"{lang}/{name}.txt") for name in ("tokens", "words"))
answers = []
for name, line in json.loads(sys.argv[2]):
    L = k2.arc_sort(k2.Fsa.from_dict(torch.load(f"{lang}/{name}.pt")))
    paths = k2.connect(k2.intersect(k2.linear_fsa([tokens[token] for token in line.split()]), L))
    arcs = list(zip(paths.arcs.values().tolist(), paths.aux_labels.tolist()))
    def follow(state):
        leaving = [(arc[1], [words[word]] if word > 0 else []) for arc, word in arcs if arc[0] == state]
        return [word + rest for target, word in leaving for rest in follow(target)] or [[]]
    answers.append(sorted(" ".join(path) for path in follow(0)))
print(json.dumps(answers))
"""


def test_k2_reads_words_from_the_lexicon_transducers(tmp_path, k2_python):
    write_lang_dir(tmp_path, {"to": [("t", "u")], "two": [("t", "u")], "a": [("a",)]})
    write_lexicon_fsts(tmp_path)
    questions = [("L", "t u | a"), ("L", "a a |"), ("L_disambig", "t u #2 | #0 a")]
    done = subprocess.run(
        [k2_python, "-c", READ, tmp_path, json.dumps(questions)], capture_output=True, check=True
    )
    assert json.loads(done.stdout) == [["to a", "two a"], ["a a"], ["two #0 a"]]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_in_k2s_process_names_the_file(tmp_path, k2_python):
    write_lang_dir(tmp_path, {"a": [("a",)]})
    (tmp_path / "L.pt").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left on device; make room") as caught:
        write_lexicon_fsts(tmp_path)
    assert caught.value.filename == str(tmp_path / "L.pt")
