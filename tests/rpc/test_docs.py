import dataclasses
import re
from pathlib import Path

from hedgerow_service import Model
from hedgerow_service.config import ServerConfig
from hedgerow_service.wire import status
from hedgerow_service.wire.methods import METHODS
from tests.rpc.support import post

DOCS = Path(__file__).parents[2] / "docs"
API = (DOCS / "api.md").read_text()


def test_the_python_example_runs(server, capsys):
    [example] = re.findall(r"```python\n(.*?)```", API, re.DOTALL)
    exec(example.replace("localhost:50051", server.address), {})
    printed = capsys.readouterr().out.splitlines()
    assert printed[0].startswith("('fraud',) ")
    assert printed[-1] == "fraud"


def test_the_requests_of_the_curl_examples_succeed(server):
    replies = {}
    for method, text in re.findall(r"^call (\w+) '(.*?)'", API, re.DOTALL | re.MULTILINE):
        status, replies[method] = post(server, method, text.encode())
        assert status == 200, replies[method]
    assert replies["Classify"]["answers"][0]["best"] == "billing"
    assert replies["Label"]["acknowledgement"]["rejections"] == []


def test_every_method_error_role_and_flag_is_documented():
    assert not [name for name in vars(Model) if name[0] != "_" and name not in API]
    for name, (_, code, http) in status._ERRORS.items():
        assert re.search(rf"`{name}`[^|]*\| `{code.name}` \| {http} ", API), name
    assert not [name for name in METHODS if f"`{name}`" not in (DOCS / "security.md").read_text()]
    flags = ["--" + field.name.replace("_", "-") for field in dataclasses.fields(ServerConfig)]
    assert not [flag for flag in flags if flag not in (DOCS / "configuration.md").read_text()]
