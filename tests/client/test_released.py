"""Programs that use a released client keep working. `stored/` holds each release's own modules."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import running

HERE = Path(__file__).parent


@pytest.mark.parametrize("client", ["0.1.zip", ""], ids=["its own client", "today's client"])
def test_a_program_of_the_first_release_runs_against_this_server(client, tmp_path):
    path = {"PYTHONPATH": str(HERE / "stored" / client)} if client else {}
    with running(tmp_path) as server:
        command = [sys.executable, HERE / "released.py", server.address]
        done = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (".zip" in done.stdout) == bool(client)
