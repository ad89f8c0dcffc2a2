"""One task on a node of a cluster. Run as a program, this is the process that works on it."""

import logging
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task, cause_of, granting_cores
from plm.tasks.torchrun import is_main, world_size

log = logging.getLogger(__name__)

_PORTS = range(20000, 30000)


def cause_file(folder: Path, job_id: str) -> Path:
    """Where the first of a job's processes to fail, on whichever node, says why."""
    return folder / f"{job_id}_cause.txt"


@dataclass(frozen=True)
class SlurmJob:
    task: Task
    folder: Path
    cores: int
    processes: str | None  # on each node, if it runs under torchrun

    def __call__(self) -> None:
        """What Slurm runs, once on each node. It raises if the work fails, so that Slurm ends the others."""
        from submitit import JobEnvironment

        slurm = JobEnvironment()
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # submitit would give up or requeue at this
        cause = cause_file(slurm.paths.folder, slurm.job_id)
        with tempfile.TemporaryDirectory() as scratch:
            (job := Path(scratch, "job.pickle")).write_bytes(pickle.dumps(self))
            subprocess.run([sys.executable, *self._launcher(slurm), "-m", __name__, job, cause], check=True)

    def _launcher(self, slurm: Any) -> list[str]:
        if not self.processes:
            return []
        if slurm.num_nodes == 1:
            meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        else:
            port = _PORTS[int(slurm.raw_job_id) % len(_PORTS)]
            meeting = [f"--master-addr={slurm.hostnames[0]}", f"--master-port={port}"]
            meeting += [f"--nnodes={slurm.num_nodes}", f"--node-rank={slurm.node}"]
        return ["-m", "torch.distributed.run", f"--nproc-per-node={self.processes}", *meeting]

    def work(self) -> None:
        with granting_cores(self.cores):
            if not is_main():
                self.task.make()
            else:
                log.info(
                    "%s, as %d %s",
                    self.task.name,
                    world_size(),
                    "processes" if world_size() > 1 else "process",
                )
                Stamps(self.folder / CACHE).run(self.task)
        if world_size() > 1:
            from torch import distributed

            if distributed.is_initialized():
                distributed.barrier()  # none may leave while the first still needs the group


def _main(job: Path, cause: Path) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("plm").setLevel(logging.INFO if is_main() else logging.ERROR)
    try:
        pickle.loads(job.read_bytes()).work()
    except Exception as error:
        # Only the first, since the others then fail for having lost this one.
        with suppress(OSError), cause.open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.write(cause_of(error))
        raise


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
