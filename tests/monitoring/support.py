"""A stream with one abrupt change, and ways to read a server's HTTP side."""

import json
import random
import shutil
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

MARKUP = "<img src=x onerror=alert(1)>"
ODD_FEATURE = '<b>"chan\\nel"</b>'
ODD_CATEGORY = "<script>alert(2)</script>"
CHANGE = 3000
TOTAL = 3600

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def payments(first, stop):
    """From object `CHANGE` on, the classes `MARKUP` and "routine" trade places; "small" stays."""
    rng = random.Random(first)
    objects, labels = [], []
    for place in range(first, stop):
        amount, channel = rng.uniform(0, 1000), rng.choice(["shop", ODD_CATEGORY])
        objects.append({"amount": amount, ODD_FEATURE: channel})
        odd = amount > 800 if place < CHANGE else amount < 500
        labels.append("small" if amount < 200 else MARKUP if odd else "routine")
    return objects, labels


def drifted_model(client):
    """A model that has just met its stream's one change. Tests only read it."""
    model = client.model("drifted")
    model.learn_many(*payments(0, CHANGE))
    model.learn_many(*payments(CHANGE, TOTAL))
    return model


def halves(count, noise=0.0, seed=0, names="ab"):
    """Objects whose class is the half that x lies in, but for a share with a random label."""
    rng = random.Random(seed)
    objects = [{"x": rng.random()} for _ in range(count)]
    return objects, [
        rng.choice(names) if rng.random() < noise else names[one["x"] > 0.5] for one in objects
    ]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def fetch(server, path, body=None, **headers):
    """The status, text and headers of a reply."""
    request = urllib.request.Request(f"http://{server.http_address}{path}", body, headers)
    try:
        reply = _opener.open(request, timeout=60)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read().decode(), reply.headers


def data(server, path, **headers):
    status, text, _ = fetch(server, f"/_page/{path}", **headers)
    assert status == 200, text
    return json.loads(text)


class Scrape:
    def __init__(self, server):
        status, self.text, _ = fetch(server, "/metrics")
        assert status == 200, self.text
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def select(self, name, **labels):
        named = (sample for sample in self.samples if sample.name == f"hedgerow_{name}")
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def by(self, label, name, **labels):
        return {sample.labels[label]: sample.value for sample in self.select(name, **labels)}

    def total(self, name, **labels):
        samples = self.select(name, **labels)
        assert samples, f"no {name} with {labels}"
        return sum(sample.value for sample in samples)
