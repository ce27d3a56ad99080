"""A real server dies by `kill -9` after each write to the store that steering a model takes."""

import contextlib
import io
import itertools

import pytest

from hedgerow_service import UnavailableError, connect
from tests import redis_servers
from tests.faults.server_processes import Server
from tests.host.parts import objects, truth

WAITING = 150  # two log entries, when labelled by age
# Each with the fewest writes that it takes, which shows that the kills met them all.
STEPS = {
    "update": (1, lambda m: m.update(ban="shop", rename={"high": "big"}, request_id="once")),
    "save": (2, lambda m: m.save("second", request_id="once")),
    "rollback": (2, lambda m: m.rollback("first", request_id="once")),
    "label by age": (4, lambda m: m.label_older(0, "low")),
}


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with contextlib.ExitStack() as stack:
        store = str(folder)
        if request.param == "redis":
            store = stack.enter_context(redis_servers.single(folder)).url
        yield stack.enter_context(Server(folder, store=store))


@contextlib.contextmanager
def opened(server, name):
    with connect(server.address, retry_seconds=0) as client:
        yield client.model(name)


def prepare(model):
    """Returns the saved version as a file."""
    xs, file = objects(0, 120), io.BytesIO()
    model.learn_many(xs[:60], map(truth, xs[:60]))
    model.save("first")
    model.export_to(file)
    model.learn_many(xs[60:], map(truth, xs[60:]))
    model.classify_many(objects(1, WAITING), [f"id{n:03}" for n in range(WAITING)])
    return io.BytesIO(file.getvalue())


def state(server, name):
    with connect(server.address) as client:
        model = client.model(name)
        saved = {v.name: client.model(f"{name}@{v.name}").info().digest for v in model.versions()}
        return {
            "model": (model.info().digest, model.info().learned),
            "waiting": sorted(each.id for each in model.review_queue(WAITING + 1)),
            "versions": saved,
            "actions": [(action.kind, action.text) for action in model.actions()],
        }


def deaths(server, prefix, step):
    """A restarted server's model, and its states before and after the step, for each death."""
    with opened(server, prefix) as model:
        file = prepare(model)
        before = state(server, prefix)
        step(model, file)
    after = state(server, prefix)
    assert after != before
    for writes in itertools.count(1):
        with opened(server, name := f"{prefix}-{writes}") as model:
            file = prepare(model)
            with server.dying_after(writes), contextlib.suppress(UnavailableError):
                step(model, file)
                break
        server.restart()
        yield name, before, after


@pytest.mark.parametrize("kind", STEPS)
def test_a_write_that_is_cut_short_and_sent_again_applies_once(server, kind):
    (fewest, step), met = STEPS[kind], 0
    for name, before, after in deaths(server, kind.split()[0], lambda model, _: step(model)):
        if kind != "label by age":  # which goes in parts
            assert state(server, name)["model"] in (before["model"], after["model"])
        with opened(server, name) as model:
            step(model)
        assert state(server, name) == after
        met += 1
    assert met >= fewest


def test_an_import_that_is_cut_short_loses_neither_the_old_model_nor_what_waits(server):
    seen = set()
    for name, before, after in deaths(
        server, "import", lambda model, file: model.import_from(file, replace=True)
    ):
        found = state(server, name)
        assert found in (before | {"versions": after["versions"]}, after)
        seen.add(found == after)
    assert seen == {False, True}
