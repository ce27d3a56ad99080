"""Runs docs/tutorial.md from top to bottom, against a real `hedgerow serve`."""

import contextlib
import io
import json
import re
import runpy
import shlex
from pathlib import Path
from statistics import fmean

import grpc
from google.protobuf import json_format

from hedgerow_service import connect
from hedgerow_service.v1 import service_pb2
from tests.servers import ServerProcess

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def call_as_grpcurl(plaintext, data_flag, body, address, method):
    """grpcurl is seldom installed, so send its JSON with protobuf's own parser."""
    service, name = method.split("/")
    assert (plaintext, data_flag, service) == ("-plaintext", "-d", "hedgerow.v1.HedgerowService")
    request = json_format.Parse(body, getattr(service_pb2, f"{name}Request")())
    with grpc.insecure_channel(address) as channel:
        channel.unary_unary(f"/{method}")(request.SerializeToString(), timeout=120)


def follow(tutorial, hedgerow):
    printed = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", tutorial, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, {})
        elif language == "text":
            # Figures may move as the learner improves; the words around them must not.
            assert set(re.findall(r"[a-z_]{3,}", block)) <= set(re.findall(r"[a-z_]+", printed))
        else:
            printed = "".join(
                run(line, hedgerow) for line in block.replace("\\\n", "").splitlines()
            )


def run(line, hedgerow):
    match shlex.split(line):
        case ["python", script]:
            with contextlib.redirect_stdout(io.StringIO()):
                runpy.run_path(str(ROOT / script), run_name="__main__")
        case ["hedgerow", "serve"]:
            pass
        case ["hedgerow", *arguments]:
            done = hedgerow(*arguments)
            assert "warning" not in done.err
            return done.out
        case ["grpcurl", *arguments]:
            call_as_grpcurl(*arguments)
        case _:
            raise AssertionError(f"the test cannot run {line}")
    return ""


def test_the_tutorial_works_as_written(hedgerow, folder, monkeypatch):
    with ServerProcess(folder / "store") as server:
        monkeypatch.setenv("HEDGEROW_SERVER", server.address)
        follow(TUTORIAL.replace("127.0.0.1:50051", server.address), hedgerow)
        with connect(server.address) as client:
            assert client.list_models() == ["cards", "triage", "triage-copy"]
            assert client.model("triage").stats().window_rows == 5000 + 200 + 3 - 2
            assert not client.model("triage").review_queue()
            assert client.model("cards").stats().window_rows > 12_000


def test_labelling_the_undisputed_brings_scores_back_to_the_true_rate(hedgerow, name):
    def mean_score():
        printed = hedgerow("classify", name, "week.csv", "--ignore", "id", "--json").out
        return fmean(json.loads(line)["marks"]["fraud"]["score"] for line in printed.splitlines())

    run("python examples/payments.py", hedgerow)
    hedgerow("create", name)
    hedgerow("classify", name, "week.csv", "--id", "id")
    week = [line.split(",")[0] for line in Path("week.csv").read_text().splitlines()[1:]]
    hedgerow("label", name, week[0], "genuine")
    confirmed = hedgerow("label", name, "--file", "confirmed.csv", "--target", "outcome", "--json")
    rate = confirmed.json["labelled"] / len(week)
    assert mean_score() > 10 * rate
    hedgerow("label", name, "--older-than", "0s", "--as", "genuine")
    assert rate / 2 < mean_score() < 2 * rate
