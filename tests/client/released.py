"""A program written against the first release's client. Run with a server's address."""

import asyncio
import io
import sys

import hedgerow_service
from hedgerow_service import InputError, NotFoundError, connect, connect_async

FRAUD = {"amount": 950, "country": "fr", "abroad": True}


def raises(kind, call, *arguments):
    try:
        call(*arguments)
    except kind:
        return True
    return False


def teach(model):
    payments = [{"amount": n * 37 % 1000, "country": "fr", "abroad": n < 9} for n in range(600)]
    labels = ["fraud" if x["amount"] > 900 else "normal" for x in payments]
    assert model.create({"window": 5000}, {"country": "nominal"}).settings.window == 5000
    assert model.learn_many(payments[:500], labels[:500], range(500)).learned == 500
    assert [one.learned for one in model.learn_stream([(payments[500:], labels[500:])])] == [100]
    assert [model.learn(FRAUD, "fraud", request_id="r").duplicate for _ in "12"] == [False, True]
    assert raises(InputError, model.learn, {"amount": "much"}, "fraud")


def ask(model):
    answer = model.classify(FRAUD, id="T-1", explain=True)
    assert (answer.yes, answer.no, answer.best) == (("fraud",), ("normal",), "fraud")
    assert answer["fraud"].explanation.conditions[0].feature == "amount"
    assert model.classify({"amont": 1}).flags[0].kind == "unknown_feature"
    assert [one.best for one in model.classify_many([FRAUD, {"amount": 1}])] == ["fraud", "normal"]
    arrays = model.classify_arrays([FRAUD])
    assert arrays.classes[arrays.best[0]] == next(iter(model.classify_stream([FRAUD]))).best
    assert [one.id for one in model.review_queue()] == ["T-1"]
    assert (model.label("T-1", "fraud").learned, model.forget("T-1")) == (1, True)


def inspect(model):
    assert [concept.name for concept in model.concepts()] == ["normal", "fraud"]
    assert model.class_tree("fraud").label == model.concept_tree().label == "amount"
    assert (model.stats().learned, model.info().learned) == (602, 602)
    assert {feature.kind for feature in model.info().features} == {"numeric", "nominal"}
    assert model.events()[0].cause == next(iter(model.watch(0))).events[0].cause == "growth"


def move(client, model):
    file = io.BytesIO()
    model.export_to(file)
    file.seek(0)
    assert client.model("copy").import_from(file).digest == model.info().digest
    model.delete()
    assert list(client.list_models()) == ["copy"]
    assert raises(NotFoundError, model.info)


async def ask_asynchronously(address):
    async with connect_async(address) as client:
        assert (await client.model("copy").classify(FRAUD)).yes == ("fraud",)


if __name__ == "__main__":
    with connect(sys.argv[1], timeout=120) as client:
        for step in teach, ask, inspect:
            step(client.model("payments"))
        move(client, client.model("payments"))
    asyncio.run(ask_asynchronously(sys.argv[1]))
    print(hedgerow_service.__file__)
