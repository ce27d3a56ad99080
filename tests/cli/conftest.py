import contextlib
import csv
import io
import json
import os
import runpy
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from hedgerow_service.cli import main
from tests.servers import running

EXAMPLE = Path(__file__).parents[2] / "examples" / "tickets.py"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store")) as server:
        yield server.address


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with the tutorial's files, and none of the user's own options."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("HEDGEROW_")]:
        if "CACHE" not in name:
            monkeypatch.delenv(name)
    with contextlib.redirect_stdout(io.StringIO()):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    return tmp_path


@pytest.fixture
def hedgerow(address, capsys, monkeypatch):
    """Run a command in this process against a real server, and check its exit status."""
    monkeypatch.setenv("HEDGEROW_SERVER", address)
    monkeypatch.setenv("HEDGEROW_TIMEOUT", "120")

    def run(*arguments, status=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        done = Run(stopped.value.code, *capsys.readouterr())
        assert done.status == status, done.err
        assert "unexpected" not in done.err
        return done

    return run


@pytest.fixture
def name():
    return f"m-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def triage(hedgerow, name):
    """A model that has learned history.csv."""
    hedgerow("learn", name, "history.csv", "--target", "team", "--id", "id")
    return name
