"""A real Slurm for the tests."""

import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def slurm():
    """The settings file of a running Slurm with two nodes, `first` and `second`, of two cores each."""
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [str(server.getsockname()[1]) for server in servers]
    with (
        tempfile.TemporaryDirectory() as folder,  # short, for the names of sockets
        subprocess.Popen(
            [Path(__file__).with_name("slurm.sh"), folder, *ports],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as script,
    ):
        if (answer := script.stdout.readline().strip()) != "ready":
            pytest.skip(answer or "Slurm did not start")
        yield Path(folder) / "slurm.conf"
