import subprocess
import sys

_KILLED = """
import os, signal
from concurrent.futures import ProcessPoolExecutor
from plm.tasks.pool import end_with_parent
pool = ProcessPoolExecutor(2, initializer=end_with_parent)
print(pool.submit(abs, -1).result(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_workers_of_a_killed_process_end():
    """Its output stays open for as long as one of them lives."""
    done = subprocess.run([sys.executable, "-c", _KILLED], stdout=subprocess.PIPE, timeout=120)
    assert done.stdout == b"1\n"
