"""One unit on a node of a cluster. Run as a program, this is the process that works on it."""

import logging
import pickle
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from plm.pipeline.recipe.cache import CACHE, StageCache, cause_of
from plm.pipeline.recipe.experiment import Experiment
from plm.pipeline.recipe.stages import stage_units
from plm.training.distributed import is_main, on_main, world_size

log = logging.getLogger(__name__)

_JOB, _CAUSE = "job.pickle", "cause.txt"
_PORTS = range(20000, 30000)


@dataclass(frozen=True)
class Job:
    exp: Experiment
    stage: str
    unit: str
    processes: str | None  # on each node, if it runs under torchrun

    def __call__(self) -> str:
        """What Slurm runs, once on each node. Returns why the work failed, or raises if it was killed."""
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # submitit's warning; work may go on up to the limit
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, _JOB).write_bytes(pickle.dumps(self))
            done = subprocess.run([sys.executable, "-P", *self._launcher(), "-m", __name__, scratch])
            if done.returncode and (cause := Path(scratch, _CAUSE)).exists():
                return cause.read_text(encoding="utf-8")
        done.check_returncode()
        return ""

    def _launcher(self) -> list[str]:
        from submitit import JobEnvironment

        if not self.processes:
            return []
        slurm = JobEnvironment()
        if slurm.num_nodes == 1:
            meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        else:
            port = _PORTS[int(slurm.raw_job_id) % len(_PORTS)]
            meeting = [f"--master-addr={slurm.hostnames[0]}", f"--master-port={port}"]
            meeting += [f"--nnodes={slurm.num_nodes}", f"--node-rank={slurm.node}"]
        return ["-m", "torch.distributed.run", f"--nproc-per-node={self.processes}", *meeting]

    def work(self) -> None:
        unit = next(unit for unit in stage_units(self.exp, self.stage) if unit.name == self.unit)
        if is_main():
            log.info("%s%s", unit.name, f", as {world_size()} processes" * (world_size() > 1))
            StageCache(self.exp.folder / CACHE).run(unit)
        else:
            unit.make()
        on_main(lambda: None)  # none may leave while the first still needs the group


def _main(scratch: Path) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("plm").setLevel(logging.INFO if is_main() else logging.ERROR)
    try:
        pickle.loads((scratch / _JOB).read_bytes()).work()
    except Exception as error:
        if not (scratch / _CAUSE).exists():  # the other processes then fail for having lost this one
            (scratch / _CAUSE).write_text(cause_of(error), "utf-8", "backslashreplace")
        raise


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
