"""What holds for every command."""

import dataclasses
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from hedgerow_service import cli
from hedgerow_service.cli import main, terminal
from hedgerow_service.config import ServerConfig

COMMANDS = typer.main.get_command(cli.application(cli.COMMANDS)).commands
MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
# These say where the service is, how a file is written, or how to print.
HARMLESS = {
    *("--server", "--token-file", "--tls", "--ca-file", "--cert-file", "--key-file", "--timeout"),
    *("--decimal", "--thousands", "--currency", "--date-format", "--missing"),
    *("--format", "--delimiter", "--encoding", "--skip-rows", "--json"),
}
NEW_MODEL = {"--set", "--nominal", "--numeric", "--text", "--time", "--vector", "--entity"}
COLUMNS = {"--target", "--id", "--ignore"}
OTHER_VARIABLES = {
    "create": NEW_MODEL,
    "learn": NEW_MODEL | COLUMNS,
    "consume": NEW_MODEL | COLUMNS | {"--from", "--stream", "--group", "--dead-letters", "--once"},
    "classify": {
        "--alpha",
        "--strategy",
        "--explain",
        "--toward",
        "--fixed",
        "--all-marks",
        "--ignore",
        "--output",
    },
}
CHANGE_NO_MODEL = {"demo", "serve", "evaluate", "concepts", "stats", "review", "suspects"}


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
def test_each_option_is_in_the_manual(command):
    assert f"`{command}" in MANUAL
    for option in options(command):
        assert command == "serve" or re.search(rf"{option.opts[0]}\b", MANUAL)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_option_has_a_variable_unless_it_acts_on_a_live_model(command):
    allowed = HARMLESS | OTHER_VARIABLES.get(command, set())
    for option in options(command):
        [flag] = option.opts
        variable = "HEDGEROW" + flag[1:].replace("-", "_").upper()
        has_one = command in CHANGE_NO_MODEL or flag in allowed
        assert option.envvar == (variable if has_one else None), flag


def test_variables_neither_change_a_live_model_nor_confirm(hedgerow, triage, monkeypatch):
    hedgerow("save", triage, "v1")
    hedgerow("export", triage, "saved")
    variables = {"SET": "window=10", "DROP_CLASS": "tech", "YES": "1", "REPLACE": "1", "ID": "T-1"}
    for key, value in variables.items():
        monkeypatch.setenv(f"HEDGEROW_{key}", value)
    assert "tech" in hedgerow("update", triage, "--ban", "channel", "--json").json["classes"]
    assert "--yes" in hedgerow("delete", triage, status=1).err
    assert "--yes" in hedgerow("rollback", triage, "v1", status=1).err
    assert "--replace" in hedgerow("import", triage, "saved", status=1).err
    hedgerow("classify", triage, "amount=1")
    assert hedgerow("review", triage, "--json").json["pending"] == []
    assert hedgerow("stats", triage, "--json").json["window_rows"] == 5000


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
    heavy = {"numpy", "grpc", "pyarrow", "asyncio"}
    imported = imported_by(["--help"])
    assert "typer" in imported
    assert not imported & (heavy | {"rich"})
    assert not imported_by(*([command, "--help"] for command in COMMANDS)) & heavy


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
    monkeypatch.setattr(terminal, "print_json", lambda *_: 1 / 0)
    with pytest.raises(SystemExit):
        main(["list", "--json"])
    [line] = capsys.readouterr().err.splitlines()
    assert "HEDGEROW_DEBUG=1" in line
    monkeypatch.setenv("HEDGEROW_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        main(["list", "--json"])
