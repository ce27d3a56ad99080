"""A pipe that stays open is served as its rows come."""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from hedgerow_service import connect
from tests.servers import wait_for


@contextlib.contextmanager
def piped(*arguments):
    """Give a running command and a way to send it a row. Its standard output is `printed`."""
    command = [sys.executable, "-m", "hedgerow_service", *arguments]
    with (
        Path("printed").open("w") as out,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=subprocess.PIPE) as run,
    ):

        def send(line):
            run.stdin.write(line.encode() + b"\n")
            run.stdin.flush()

        try:
            yield run, send
        finally:
            run.kill()


def wait_for_lines(file, count):
    wait_for(lambda: Path(file).exists() and Path(file).read_text().count("\n") == count, "a line")
    return Path(file).read_text().splitlines()


def test_each_row_is_learned_while_the_pipe_is_open(hedgerow, address, name):
    hedgerow("create", name)
    learning = "learn", name, "-", "--format", "jsonl", "--target", "y"
    with piped(*learning) as (process, send), connect(address) as client:
        for count in 1, 2, 3:
            send('{"x": 1, "y": "a"}')
            wait_for(lambda count=count: client.model(name).info().learned == count, "the row")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()


def test_each_row_is_answered_while_the_pipe_is_open(hedgerow, triage):
    with piped("classify", triage, "-", "--format", "jsonl", "--json") as (process, send):
        for count, (topic, team) in enumerate({"login": "tech", "dispute": "fraud"}.items(), 1):
            send(json.dumps({"topic": topic, "amount": 80 if team == "fraud" else None}))
            assert json.loads(wait_for_lines("printed", count)[-1])["best"] == team
        process.stdin.close()
        assert process.wait(60) == 0


def test_answers_written_to_a_file_outlast_ctrl_c(hedgerow, triage):
    with piped("classify", triage, "-", "--output", "answers.csv") as (process, send):
        send("topic,amount\nlogin,")
        lines = wait_for_lines("answers.csv", 2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert lines[1].startswith("2,tech,")
    assert Path("answers.csv").read_text().splitlines() == lines
