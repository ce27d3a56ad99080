import csv
import io
import json
import os
import shutil
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from hedgerow_service.cli import main
from hedgerow_service.cli.tickets import tickets
from tests.servers import running

FRAUD = "topic=payment", "channel=chat", "amount=950", "account_days=3"


def write_csv(path, columns, rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


class Keyboard(io.BytesIO):
    def isatty(self):
        return True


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


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    """The tutorial's tickets with each message's topic in its place, which is quicker to learn."""
    folder, rows = tmp_path_factory.mktemp("files"), list(tickets(5200))
    columns = ["id", "topic", "channel", "amount", "account_days", "team"]
    write_csv(folder / "history.csv", columns, rows[:5000])
    write_csv(folder / "today.csv", columns[:-1], rows[5000:])
    write_csv(folder / "closed.csv", ["id", "team"], rows[5000:])
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, files, monkeypatch):
    """A working folder with those files, and none of the user's own options."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("HEDGEROW_")]:
        monkeypatch.delenv(name)
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def hedgerow(address, capsys, monkeypatch):
    """Run a command in this process against a real server, and check its exit status."""
    monkeypatch.setenv("HEDGEROW_SERVER", address)
    monkeypatch.setenv("HEDGEROW_TIMEOUT", "120")

    def run(*arguments, status=0, stdin=b"", typed=b""):
        source = Keyboard(typed) if typed else io.BytesIO(stdin)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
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


@pytest.fixture(scope="package")
def exports():
    return {}


@pytest.fixture
def triage(hedgerow, name, exports):
    """A model that has learned history.csv. After the first, each is a copy, which is quicker."""
    if "triage" in exports:
        hedgerow("import", name, "-", stdin=exports["triage"])
    else:
        hedgerow("learn", name, "history.csv", "--target", "team", "--id", "id")
        hedgerow("export", name, "first.hedgerow")
        exports["triage"] = Path("first.hedgerow").read_bytes()
    return name
