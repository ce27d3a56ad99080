"""Support messages and spam, from their raw text, beside Vowpal Wabbit."""

import re
import sys
from collections.abc import Sequence

import numpy as np
import vowpalwabbit

from benchmarks import options, streams
from benchmarks.backtests import backtest, percent
from benchmarks.options import Options
from benchmarks.streams import Stream
from benchmarks.studies.common import show
from benchmarks.timing import fastest, one_by_one
from hedgerow import HedgerowClassifier
from hedgerow.model import Model
from hedgerow.settings import Settings

DECLARED = {"text": "text"}
TEST_SHARE = 0.25
PEERS = {"vw": "", "vw-pairs": "--ngram 2 -b 24"}  # words alone, and with pairs of words

_WORD = re.compile(r"\w+")


class VowpalWabbit:
    """One against all on lower-cased words, called from Python for each message."""

    def __init__(self, flags: str, stream: Stream) -> None:
        self._numbers = {name: n for n, name in enumerate(dict.fromkeys(stream.labels), 1)}
        self._classes = ["", *self._numbers]
        self._model = vowpalwabbit.Workspace(f"--quiet --oaa {len(self._numbers)} {flags}")

    def predict_one(self, one: dict[str, str]) -> str:
        return self._classes[self._model.predict(self._features(one))]

    def learn_one(self, one: dict[str, str], label: str) -> None:
        self._model.learn(f"{self._numbers[label]} {self._features(one)}")

    def _features(self, one: dict[str, str]) -> str:
        return "| " + " ".join(_WORD.findall(one.get("text", "").lower()))


def peer_accuracy(peer: str, stream: Stream, test: Stream | None = None) -> float:
    model, right = VowpalWabbit(PEERS[peer], stream), []
    for one, label in zip(stream.objects, stream.labels, strict=True):
        right.append(model.predict_one(one) == label)
        model.learn_one(one, label)
    if test:
        right = [model.predict_one(x) == y for x, y in zip(test.objects, test.labels, strict=True)]
    return float(np.mean(right))


def quality(given: Options) -> None:
    rows = []
    for stream in map(streams.load, given.streams):
        its = backtest(stream.batch(), 0, DECLARED, **given.settings)
        shares = map(percent, (its.accuracy, its.yes_rate, its.yes_precision or 0))
        scores = f"{its.log_loss:.3f}", f"{its.calibration_error:.3f}"
        rows.append([stream.name, "Hedgerow", *shares, *scores])
        rows += [
            ["", peer, percent(peer_accuracy(peer, stream)), *[""] * 4] for peer in given.peers
        ]
    header = [
        "",
        "",
        "accuracy",
        "rows with a yes",
        "yes is right",
        "log-loss",
        "calibration error",
    ]
    show("Text: predict, then learn; shares in %", header, rows)


def order(given: Options) -> None:
    rows = []
    for stream in map(streams.load, given.streams):
        shuffled = np.random.default_rng(0).permutation(len(stream.labels)).tolist()
        held_out = int(TEST_SHARE * len(shuffled))
        test, learn = stream.take(shuffled[:held_out]), shuffled[held_out:]
        orders = {"shuffled": learn, "by class": sorted(learn, key=stream.labels.__getitem__)}
        for title, its_rows in orders.items():
            taught = stream.take(its_rows)
            its = backtest(taught.batch(), 0, DECLARED, test.batch(), **given.settings)
            theirs = (peer_accuracy(peer, taught, test) for peer in given.peers)
            shares = its.accuracy, its.yes_rate, its.yes_precision or 0, *theirs
            rows.append([stream.name, title, *map(percent, shares)])
    header = ["", "learned", "Hedgerow", "rows with a yes", "yes is right", *given.peers]
    show("Text: accuracy in % on a quarter that is held out", header, rows)


def rates(stream: Stream, given: Options) -> dict[str, float]:
    batch, settings = stream.batch(), Settings(**given.settings)
    sides = {
        "batch": lambda: lambda: Model(settings, DECLARED).learn(batch),
        "one by one": one_by_one(
            lambda: HedgerowClassifier(text=["text"], **given.settings), stream
        ),
    }
    for peer in given.peers:
        sides[peer] = one_by_one(lambda peer=peer: VowpalWabbit(PEERS[peer], stream), stream)
    return {name: batch.rows / seconds for name, seconds in fastest(sides).items()}


def speed(given: Options) -> None:
    found = [rates(streams.load(name), given) for name in given.streams]
    rows = [[side, *(f"{its[side] / 1000:,.1f}" for its in found)] for side in found[0]]
    show("Text: thousands of rows a second; peers go one by one", ["", *given.streams], rows)


def main(argv: Sequence[str] = ()) -> None:
    parts = {"quality": quality, "order": order, "speed": speed}
    options.run(__doc__, parts, argv, peers=PEERS, usual_peers=["vw"], streams=streams.TEXT)


if __name__ == "__main__":
    main(sys.argv[1:])
