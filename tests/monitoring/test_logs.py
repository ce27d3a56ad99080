import json
import subprocess
import sys

SCRIPT = """
import logging, sys
from hedgerow_service.server import logs
logs.configure(*sys.argv[1:])
log = logging.getLogger("hedgerow_service.host")
log.debug("detail")
logging.getLogger("library").info("chatter")
log.info("class %s", "a\\nb\\x1b[2J", extra={"model": "m", "level": "forged"})
try:
    1 / 0
except ZeroDivisionError:
    log.exception("failed")
"""


def log_lines(log_format, level):
    command = [sys.executable, "-c", SCRIPT, log_format, level]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()


def test_json_is_one_object_a_line_with_its_fields():
    first, second = map(json.loads, log_lines("json", "info"))
    assert first["message"] == "class a\nb\x1b[2J"
    assert (first["level"], first["model"]) == ("info", "m")
    assert first["time"].endswith("Z")
    assert "ZeroDivisionError" in second["exception"]


def test_text_spells_out_control_characters():
    lines = log_lines("text", "debug")
    assert lines[0].endswith("DEBUG   detail")
    assert lines[1].endswith(r"INFO    class a\nb\x1b[2J")
    assert lines[-1].startswith("ZeroDivisionError")
