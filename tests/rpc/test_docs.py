import dataclasses
import re
from pathlib import Path

from google.protobuf import json_format

from hedgerow_service import Model
from hedgerow_service.config import ServerConfig
from hedgerow_service.wire import status
from hedgerow_service.wire.methods import METHODS

DOCS = Path(__file__).parents[2] / "docs"
API = (DOCS / "api.md").read_text()


def test_the_python_examples_run(server, capsys):
    for example in re.findall(r"```python\n(.*?)```", API, re.DOTALL):
        exec(example.replace("localhost:50051", server.address), {})
    printed = capsys.readouterr().out.splitlines()
    assert (printed[0], printed[-1]) == ("('fraud',) ('fraud',) ('normal',) () fraud", "normal")


def test_the_requests_of_the_grpcurl_examples_succeed(raw):
    calls = re.findall(r"^call (\w+) '(.*?)'", API, re.DOTALL | re.MULTILINE)
    assert len(calls) > 10
    for method, text in calls:
        reply = raw(method, json_format.Parse(text, METHODS[method].request()))
        assert "rejections" not in str(reply)


def test_every_method_error_role_and_flag_is_documented():
    assert not [name for name in vars(Model) if name[0] != "_" and name not in API]
    assert not [name for name in status._ERRORS if f"`{name}`" not in API]
    assert not [name for name in METHODS if f"`{name}`" not in (DOCS / "security.md").read_text()]
    flags = ["--" + field.name.replace("_", "-") for field in dataclasses.fields(ServerConfig)]
    assert not [flag for flag in flags if flag not in (DOCS / "configuration.md").read_text()]
