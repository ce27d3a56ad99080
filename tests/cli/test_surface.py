"""What holds for every command."""

import dataclasses
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from hedgerow_service.cli import main, models
from hedgerow_service.cli.commands import app
from hedgerow_service.config import ServerConfig

COMMANDS = typer.main.get_command(app).commands
MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()


def options(command):
    return [one for one in COMMANDS[command].params if one.opts[0].startswith("--")]


def imported_by(*commands):
    """The packages that a fresh process has imported after running the commands."""
    script = f"""
import sys
from hedgerow_service.cli import main
for arguments in {commands!r}:
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code, arguments
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_has_a_variable_and_is_in_the_manual(command):
    assert f"`{command}" in MANUAL
    for option in options(command):
        [flag] = option.opts
        assert option.envvar == "HEDGEROW" + flag[1:].replace("-", "_").upper()
        assert command == "serve" or re.search(rf"{flag}\b", MANUAL)


def test_serve_has_an_option_for_each_field_of_the_configuration():
    defaults = {option.name: option.default for option in options("serve")}
    assert defaults == dataclasses.asdict(ServerConfig())


def test_variables_stand_in_for_options_and_options_win(hedgerow, name, monkeypatch):
    monkeypatch.setenv("HEDGEROW_JSON", "true")
    monkeypatch.setenv("HEDGEROW_SET", "window=500 criterion=gini")
    settings = hedgerow("create", name).json["settings"]
    assert (settings["window"], settings["criterion"]) == (500, "gini")
    assert hedgerow("create", f"{name}-b", "--set", "window=99").json["settings"]["window"] == 99


def test_help_imports_nothing_heavy():
    imported = imported_by(["--help"], ["learn", "--help"])
    assert "typer" in imported
    assert not imported & {"numpy", "grpc", "pyarrow", "rich", "asyncio"}


def test_remote_commands_do_not_import_river(hedgerow, name):
    imported = imported_by(
        ["learn", name, "history.csv", "--target", "team", "--id", "id"],
        ["classify", name, "today.csv", "--id", "id"],
        ["review", name],
        ["label", name, "T-5001", "tech"],
        ["forget", name, "T-1"],
        ["concepts", name, "--factored"],
        ["concepts", name, "--dot"],
        ["stats", name],
        ["export", name, "saved"],
        ["import", name, "saved", "--replace"],
    )
    assert "grpc" in imported
    assert not imported & {"river"}


def test_an_unreachable_server_is_one_line_of_advice(hedgerow):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        [line] = hedgerow("stats", "triage", "--server", address, status=1).err.splitlines()
    assert address in line
    assert "hedgerow serve" in line


def test_a_fault_of_our_own_is_one_line_unless_debugging(hedgerow, monkeypatch, capsys):
    monkeypatch.setattr(models, "show_names", lambda *_: 1 / 0)
    with pytest.raises(SystemExit):
        main(["list"])
    [line] = capsys.readouterr().err.splitlines()
    assert "HEDGEROW_DEBUG=1" in line
    monkeypatch.setenv("HEDGEROW_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        main(["list"])
