"""This process's place among those that torchrun started. Without torchrun it is the only one."""

import os


def _from_torchrun(name: str, alone: int) -> int:
    """Read one of torchrun's variables, or return `alone`.

    Clusters set RANK and the like for other uses too.
    """
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone


def rank() -> int:
    return _from_torchrun("RANK", 0)


def local_rank() -> int:
    """This process's rank among those of its machine."""
    return _from_torchrun("LOCAL_RANK", 0)


def world_size() -> int:
    return _from_torchrun("WORLD_SIZE", 1)


def is_main() -> bool:
    """Whether this is the process that logs and writes."""
    return rank() == 0


def share_of_cores(cores: int) -> int:
    """This process's part of a machine's cores."""
    return max(cores // _from_torchrun("LOCAL_WORLD_SIZE", 1), 1)
