import asyncio
import contextlib
import http.client
import io
import ssl

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hedgerow_service import (
    InputError,
    PermissionDeniedError,
    Tls,
    UnauthenticatedError,
    UnavailableError,
    connect,
    connect_async,
)
from hedgerow_service.config import ServerConfig
from hedgerow_service.server.access import ROLES, Access, Grant, Role
from hedgerow_service.server.credentials import Credentials
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import METHODS
from tests.rpc.support import FRAUD, PATIENCE, post, refused
from tests.servers import ANY_PORT, running

TOKENS = {role: f"{role.name.lower()}-0123456789abcdef" for role in Role}
TEAM = "team-0123456789abcdef"
NEEDS = dict.fromkeys(METHODS, Role.READ)
NEEDS |= dict.fromkeys(["CreateModel", "Learn", "LearnStream", "Label", "Forget"], Role.WRITE)
NEEDS |= dict.fromkeys(["LabelOlder", "SaveVersion"], Role.WRITE)
NEEDS |= dict.fromkeys(["DeleteModel", "ExportModel", "ImportModel", "UpdateModel"], Role.ADMIN)
NEEDS |= dict.fromkeys(
    ["DeleteVersion", "RollbackModel", "InspectModel", "RepairModel"], Role.ADMIN
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    lines = ["# roles", "", *(f"{role.name.lower()} {token}" for role, token in TOKENS.items())]
    text = "\r\n".join([*lines, f"admin:risk {TEAM} team-* shared"])
    (folder / "tokens").write_text(text, "utf-8-sig")
    with running(folder / "store", tokens_file=folder / "tokens", http=ANY_PORT) as server:
        yield server


def outcome(raw, method, model, token):
    kind = METHODS[method].request
    fields = kind.DESCRIPTOR.fields_by_name
    request = kind(request={"model": model}) if "request" in fields else kind()
    if "model" in fields:
        request.model = model
    try:
        raw(method, request, token=token)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize("method", METHODS)
def test_each_method_needs_its_role(raw, name, method):
    assert outcome(raw, method, name, None) == "UNAUTHENTICATED"
    assert outcome(raw, method, name, "wrong-0123456789abcdef") == "UNAUTHENTICATED"
    for role, token in TOKENS.items():
        found = outcome(raw, method, name, token)
        assert found != "UNAUTHENTICATED"
        assert (found == "PERMISSION_DENIED") == (role < NEEDS[method]), role


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ListModels"])
def test_a_token_for_some_models_reaches_no_other(raw, name, method):
    assert outcome(raw, method, name, TEAM) == "PERMISSION_DENIED"
    assert outcome(raw, method, f"team-{name}", TEAM) not in (
        "PERMISSION_DENIED",
        "UNAUTHENTICATED",
    )


@pytest.mark.parametrize("method", [m.name for m in METHODS.values() if m.shape == "unary_unary"])
def test_each_method_needs_the_same_role_over_http(server, name, method):
    body = {} if method == "ListModels" else {"model": name}
    assert post(server, method, body)[0] == 401
    for role, token in TOKENS.items():
        status, _ = post(server, method, body, Authorization=f"Bearer {token}")
        assert status in ({403} if role < NEEDS[method] else {200, 400, 404, 409}), role


@pytest.mark.parametrize("method", METHODS)
def test_a_method_that_is_missing_from_the_table_is_refused(server, raw, name, method, monkeypatch):
    monkeypatch.delitem(ROLES, method)
    assert outcome(raw, method, name, TOKENS[Role.ADMIN]) == "PERMISSION_DENIED"
    if METHODS[method].shape == "unary_unary":
        assert post(server, method, {}, Authorization=f"Bearer {TOKENS[Role.ADMIN]}")[0] == 403


def test_each_request_of_a_stream_is_checked(raw, name):
    requests = [pb.LearnStreamRequest(request={"model": one}) for one in ("shared", name)]
    with refused("PERMISSION_DENIED"):
        raw("LearnStream", *requests, token=TEAM)


def test_a_list_shows_no_trace_of_other_models(raw):
    for model in "a", "shared", "sharedx", "team-a", "z":
        outcome(raw, "CreateModel", model, TOKENS[Role.WRITE])
    page = raw("ListModels", pb.ListModelsRequest(page_size=1), token=TEAM)
    assert (page.models, page.next_page_token) == (["shared"], "shared")
    rest = raw("ListModels", pb.ListModelsRequest(page_token="shared"), token=TEAM)
    assert {name[:5] for name in rest.models} == {"team-"}


def test_a_change_is_put_down_to_its_token_and_a_version_goes_with_its_model(server, raw, name):
    with connect(server.address, token=TOKENS[Role.WRITE]) as client:
        client.model(f"team-{name}").learn(FRAUD, "fraud")
        client.model(f"team-{name}").save("v1")
    with connect(server.address, token=TEAM) as client:
        model = client.model(f"team-{name}")
        model.update({"window": 100})
        assert [(a.kind, a.by) for a in model.actions()] == [("save", "write"), ("update", "risk")]
    assert outcome(raw, "GetModel", "shared@v1", TEAM) == "NOT_FOUND"
    assert not Grant(Role.READ, ("*-test",)).covers("secret@v1-test")


def test_keeping_an_id_needs_the_write_role(server, name):
    with connect(server.address, token=TOKENS[Role.WRITE]) as client:
        client.model(name).learn(FRAUD, "fraud")
    with connect(server.address, token=TOKENS[Role.READ]) as client:
        assert client.model(name).classify(FRAUD).best == "fraud"
        with pytest.raises(PermissionDeniedError, match="write"):
            client.model(name).classify(FRAUD, id="T-1")
        with pytest.raises(PermissionDeniedError, match="write"):
            client.model(name).classify_arrays([FRAUD], ["T-1"])
    with connect(server.address) as client, pytest.raises(UnauthenticatedError):
        client.list_models()


def test_the_asyncio_client_hears_why_a_stream_was_refused(server, name):
    async def main():
        async with connect_async(server.address, retry_seconds=0) as client:
            for _ in range(20):
                with pytest.raises(UnauthenticatedError):
                    await anext(client.model(name).learn_stream([([FRAUD], ["fraud"])]))
            with pytest.raises(UnauthenticatedError):
                await client.model(name).import_from(io.BytesIO(bytes(3 << 20)))

    asyncio.run(main())


def test_health_needs_no_token(raw):
    reply = health_pb2_grpc.HealthStub(raw.channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


def metrics_status(address, token=None, tls=None):
    if tls:
        connection = http.client.HTTPSConnection(address, timeout=PATIENCE, context=tls)
    else:
        connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    with contextlib.closing(connection):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", "/metrics", headers=headers)
        return connection.getresponse().status


def test_tokens_cover_http(server):
    tokens = None, TEAM, TOKENS[Role.READ]
    assert [metrics_status(server.http_address, token) for token in tokens] == [401, 403, 200]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "SECRET-0123456789abcdef",
        "SECRET-0123456789abcdef read",
        "read SECRET",
        "read: SECRET-0123456789abcdef",
        "read:<SECRET> SECRET-0123456789abcdef",
        "read SECRET-0123456789abcdef\nadmin SECRET-0123456789abcdef",
        "read SECRET-0123456789abcdef # for the dashboard",
    ],
)
def test_a_faulty_list_of_tokens_is_refused_without_quoting_it(text):
    with pytest.raises(InputError) as caught:
        Access.parse(text)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("flag", ["listen", "http"])
@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1"])
def test_listening_beyond_loopback_needs_authentication_or_consent(flag, address, monkeypatch):
    with pytest.raises(InputError, match="--allow-unauthenticated"):
        Credentials.read(ServerConfig(**{flag: address}))
    assert Credentials.read(ServerConfig(**{flag: address}, allow_unauthenticated=True)).access.open
    monkeypatch.setenv("HEDGEROW_TOKENS", f"read {TEAM}")
    assert not Credentials.read(ServerConfig(**{flag: address})).access.open


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, ours, theirs = tmp_path_factory.mktemp("pems"), trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca")
    theirs.cert_pem.write_to_path(folder / "other-ca")
    for who, authority in ("server", ours), ("client", ours), ("stranger", theirs):
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{who}.crt")
        issued.private_key_pem.write_to_path(folder / f"{who}.key")
    return folder


def serving_tls(store, pems, **more):
    keys = {"tls_cert": pems / "server.crt", "tls_key": pems / "server.key"}
    return running(store, http=ANY_PORT, **keys | more)


def list_models(server, tls):
    with connect(server.address, tls=tls, retry_seconds=0) as client:
        return client.list_models()


def test_tls(tmp_path, pems):
    with serving_tls(tmp_path, pems) as server:
        assert list_models(server, Tls(ca_file=pems / "ca")) == []
        with pytest.raises(UnavailableError, match="does it use TLS"):
            list_models(server, None)
        with pytest.raises(UnavailableError, match="not trusted"):
            list_models(server, Tls(ca_file=pems / "other-ca"))
        trusting = ssl.create_default_context(cafile=pems / "ca")
        assert metrics_status(server.http_address, tls=trusting) == 200


def test_mutual_tls(tmp_path, pems):
    def as_(who):
        return Tls(ca_file=pems / "ca", cert_file=pems / f"{who}.crt", key_file=pems / f"{who}.key")

    with serving_tls(tmp_path, pems, tls_client_ca=pems / "ca") as server:
        assert list_models(server, as_("client")) == []
        for tls in Tls(ca_file=pems / "ca"), as_("stranger"):
            with pytest.raises(UnavailableError, match="client certificate"):
                list_models(server, tls)
        context = ssl.create_default_context(cafile=pems / "ca")
        with pytest.raises((ssl.SSLError, ConnectionError)):
            metrics_status(server.http_address, tls=context)
        context.load_cert_chain(pems / "client.crt", pems / "client.key")
        assert metrics_status(server.http_address, tls=context) == 200


@pytest.mark.parametrize(
    ("flag", "file", "cause"),
    [
        ("tls_key", "client.key", "not a certificate and its key"),
        ("tls_key", "absent", "cannot read"),
        ("tls_cert", __file__, "not a PEM file"),
        ("tls_client_ca", "client.key", "holds no certificate"),
        ("tokens_file", "absent", "cannot read"),
    ],
)
def test_a_faulty_file_stops_the_start(tmp_path, pems, flag, file, cause):
    with pytest.raises(InputError, match=cause), serving_tls(tmp_path, pems, **{flag: pems / file}):
        pass
