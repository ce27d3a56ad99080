"""Support messages, spam and issue reports, from their raw text, with and without an encoder."""

import dataclasses
import functools
import re
import sys
import time
from collections.abc import Sequence

import numpy as np
import vowpalwabbit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks import options, streams
from benchmarks.backtests import backtest, percent
from benchmarks.options import Options
from benchmarks.streams import Stream
from benchmarks.studies.common import show
from benchmarks.timing import fastest, one_by_one
from hedgerow import HedgerowClassifier, encoder
from hedgerow.lists import MEANING, VECTOR_PREFIX, VECTOR_ZERO
from hedgerow.model import Model
from hedgerow.settings import Settings

STREAMS = [*streams.TEXT, "issues"]
ENCODER = "Xenova/all-MiniLM-L6-v2"
TEST_SHARE = 0.25
FIRST_ROWS = 770  # of banking77, which is about ten for each class
FEW_EXAMPLES, NEW_CLASSES = 5, 11
TIMED_ROWS = 1000  # at the end of the stream, where the model is largest
PEERS = {"vw": "", "vw-pairs": "--ngram 2 -b 24"}  # words alone, and with pairs of words

_WORD = re.compile(r"\w+")


def texts_of(stream: Stream) -> list[str]:
    return ["title", "body"] if stream.name == "issues" else ["text"]


def declared(stream: Stream) -> dict[str, str]:
    vectors = {MEANING: "vector"} if MEANING in stream.objects[0] else {}
    return dict.fromkeys(texts_of(stream), "text") | vectors


def joined(one: dict[str, str]) -> str:
    return " ".join(one.values())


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
        return "| " + " ".join(_WORD.findall(joined(one).lower()))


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
        its = backtest(stream.batch(), 0, declared(stream), **given.settings)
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
            its = backtest(taught.batch(), 0, declared(stream), test.batch(), **given.settings)
            theirs = (peer_accuracy(peer, taught, test) for peer in given.peers)
            shares = its.accuracy, its.yes_rate, its.yes_precision or 0, *theirs
            rows.append([stream.name, title, *map(percent, shares)])
    header = ["", "learned", "Hedgerow", "rows with a yes", "yes is right", *given.peers]
    show("Text: accuracy in % on a quarter that is held out", header, rows)


def split(stream: Stream) -> tuple[Stream, Stream]:
    """Issues has its authors' halves. The others are tested on their last quarter."""
    rows = len(stream.labels)
    first_test = rows // 2 if stream.name == "issues" else int(rows * (1 - TEST_SHARE))
    return stream.take(range(first_test)), stream.take(range(first_test, rows))


def tested(taught: Stream, test: Stream, given: Options) -> str:
    report = backtest(taught.batch(), 0, declared(taught), test.batch(), **given.settings)
    return percent(report.accuracy)


def held_out(given: Options) -> None:
    rows = []
    for stream in map(streams.load, given.streams):
        taught, test = split(stream)
        terms = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        svm = LinearSVC().fit(terms.fit_transform(map(joined, taught.objects)), taught.labels)
        theirs = svm.score(terms.transform(map(joined, test.objects)), test.labels)
        rows.append([stream.name, tested(taught, test, given), percent(theirs)])
    show("Text: accuracy in % on a test set", ["", "Hedgerow", "tf-idf and a linear SVM"], rows)


@functools.cache
def with_vectors(name: str) -> Stream:
    """Each object with the vector that `--set encoder` would give it, so that this is done once."""
    stream = streams.load(name)
    view = Model(Settings(encoder=ENCODER), declared(stream)).view()
    column = encoder.encoded(view, stream.batch()).columns[MEANING]
    pairs = zip(stream.objects, column.codes, strict=True)
    objects = [one | {MEANING: column.texts[code]} for one, code in pairs]
    return dataclasses.replace(stream, objects=objects)


def unit_vectors(stream: Stream) -> np.ndarray:
    packed = [one[MEANING].removeprefix(VECTOR_PREFIX).encode() for one in stream.objects]
    vectors = np.array([np.frombuffer(its, np.uint8) for its in packed], float) - VECTOR_ZERO
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def recall_of_new_classes(stream: Stream, given: Options) -> float:
    """Each in turn comes last, with a few examples, to a model that knows all but these few."""
    classes = sorted(set(stream.labels))
    new = classes[:: len(classes) // NEW_CLASSES]
    old = stream.take([row for row, label in enumerate(stream.labels) if label not in new])
    model = Model(Settings(**given.settings), declared(stream))
    model.learn(old.batch())
    saved, recalls = model.view().to_bytes(), []
    for name in new:
        rows = [row for row, label in enumerate(stream.labels) if label == name]
        model = Model.from_bytes(saved)
        model.learn(stream.take(rows[:FEW_EXAMPLES]).batch())
        answers = model.view().classify(stream.take(rows[FEW_EXAMPLES:]).batch())
        recalls.append(np.mean(answers.best == answers.classes.index(name)))
    return float(np.mean(recalls))


def share_of_encoder_rate(stream: Stream, given: Options) -> float:
    """The time of the encoder alone, over that of encoding and learning, on one thread's clock."""
    model = Model(Settings(encoder=ENCODER, **given.settings), declared(stream))
    model.learn(stream.take(range(len(stream.labels) - TIMED_ROWS)).batch())
    latest = streams.load(stream.name).take(range(-TIMED_ROWS, 0)).batch()
    view, start = model.view(), time.process_time()
    texts = encoder.messages(view, latest)
    read = time.process_time()
    vectors = dict(zip(texts, encoder.load(ENCODER).vectors(texts), strict=True))
    encoding = time.process_time() - read
    model.learn(encoder.with_vectors(latest, texts, vectors))
    return encoding / (time.process_time() - start)


def meaning(given: Options) -> None:
    rows, plain = [], streams.load("banking77")
    for title, stream in ("words", plain), ("with the encoder", with_vectors(plain.name)):
        whole, first = (
            backtest(part.batch(), 0, declared(stream), **given.settings)
            for part in (stream, stream.take(range(FIRST_ROWS)))
        )
        shares = whole.accuracy, first.accuracy, recall_of_new_classes(stream, given)
        marks = whole.yes_rate, whole.yes_precision or 0, whole.missed_rate
        rows.append([title, *map(percent, shares + marks), tested(*split(stream), given)])
    taught, test = split(stream)
    peer = LogisticRegression(C=30, max_iter=300).fit(unit_vectors(taught), taught.labels)
    theirs = percent(peer.score(unit_vectors(test), test.labels))
    rows.append(["logistic regression on its vectors", *[""] * 6, theirs])
    header = [
        "",
        "all rows",
        f"first {FIRST_ROWS}",
        "new class",
        "a yes",
        "right",
        "missed",
        "test",
    ]
    show(f"Text: banking77 with {ENCODER}; shares in %", header, rows)
    print(f"Hedgerow keeps {share_of_encoder_rate(stream, given):.2f} of the encoder's rate.")


def explaining(given: Options) -> None:
    rows = []
    for stream in map(streams.load, given.streams):
        model = HedgerowClassifier(text=texts_of(stream), **given.settings)
        model.learn_many(stream.objects, stream.labels)
        longest = sorted(stream.objects, key=lambda one: len(joined(one)))[-50:]
        for title, asked in ("any", stream.objects[:200]), ("the longest", longest):

            def side(explain: bool, asked=asked, model=model):
                return lambda: lambda: [model.classify_one(one, explain=explain) for one in asked]

            seconds = fastest({"plain": side(False), "explained": side(True)}).values()
            rows.append([stream.name, title, *(f"{1e3 * its / len(asked):.2f}" for its in seconds)])
    show("Text: milliseconds for an answer", ["", "texts", "plain", "explained"], rows)


def rates(stream: Stream, given: Options) -> dict[str, float]:
    batch, settings = stream.batch(), Settings(**given.settings)
    sides = {
        "batch": lambda: lambda: Model(settings, declared(stream)).learn(batch),
        "one by one": one_by_one(
            lambda: HedgerowClassifier(text=texts_of(stream), **given.settings), stream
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
    parts = {"quality": quality, "held-out": held_out, "order": order, "speed": speed}
    parts |= {"explaining": explaining, "meaning": meaning}
    options.run(__doc__, parts, argv, peers=PEERS, usual_peers=["vw"], streams=STREAMS)


if __name__ == "__main__":
    main(sys.argv[1:])
