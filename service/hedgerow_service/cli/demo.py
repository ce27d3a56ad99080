"""`hedgerow demo`: a real service on a free port, with a store that is thrown away."""

import contextlib
import itertools
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rich.text import Text
from river import datasets
from river.datasets import synth

from hedgerow.results import Answer
from hedgerow_service import Model, connect
from hedgerow_service.cli import terminal
from hedgerow_service.cli.answers import headline, marks_table
from hedgerow_service.cli.concepts import rules_table
from hedgerow_service.cli.stats import outcomes_table, rebuild_rates
from hedgerow_service.cli.terminal import out, percent
from hedgerow_service.config import ServerConfig
from hedgerow_service.server.run import background_server

_HELD_BACK = 110
_BATCH_ROWS = 100
_BARS = 8
_BATCH_SECONDS = 0.25
_POLICY_ROWS = 8000
_POLICIES = {0: "age alone", 1: "age and salary", 2: "age and education"}  # Agrawal's functions


@contextlib.contextmanager
def _temporary_model(name: str, http: str | None = None) -> Iterator[tuple[Model, Any]]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the store is removed
    with tempfile.TemporaryDirectory(prefix="hedgerow-demo-") as folder:
        # Nothing here is kept, so another terminal's client must not hold up Ctrl-C.
        config = ServerConfig(listen="127.0.0.1:0", http=http, store=folder, drain_seconds=0)
        with background_server(config) as server, connect(server.address) as client:
            yield client.model(name), server


def tour() -> None:
    out.print(Text.assemble(("Hedgerow", "bold green"), " learns rules from a stream of objects."))
    rows = list(datasets.ImageSegments())  # type: ignore[no-untyped-call]
    lessons, held_back = rows[:-_HELD_BACK], rows[-_HELD_BACK:]
    with _temporary_model("segments") as (model, server):
        _section(
            "1. Learn",
            f"A service is running on {server.address}. We stream it {len(lessons):,} patches of"
            " outdoor photographs (UCI Image Segmentation), each with"
            f" {len(rows[0][0])} measurements and a class.",
        )
        with terminal.progress("Learning") as advance:
            for first in range(0, len(lessons), _BATCH_ROWS):
                objects, labels = zip(*lessons[first : first + _BATCH_ROWS], strict=True)
                model.learn_many(objects, labels)
                advance(len(objects), first / len(lessons))
        stats = model.stats()
        out.print(outcomes_table(stats.outcomes))
        _show_answers([(model.classify(x), y) for x, y in held_back])
        _section("3. Concepts", "Each class is a few rules that you can read. The largest of each:")
        out.print(rules_table(model.concepts(), limit=1))
    _section(
        "4. Rebuild frequency",
        "Only a contradiction rebuilds, and only one subtree. As concepts settle, it gets rare:",
    )
    rates = rebuild_rates(stats.by_objects[min(stats.by_objects)], _BARS)
    chart = terminal.table(">rows", ">rebuilt", "")
    for span, rate in rates.items():
        bar = terminal.bar(rate / max(rates.values()), 40)
        chart.add_row(f"{span.start + 1:,} to {span.stop:,}", percent(rate), bar)
    out.print(chart)
    _show_next_steps()


def _show_answers(answers: Sequence[tuple[Answer, str]]) -> None:
    right = sum(answer.best == truth for answer, truth in answers)
    sure = [(answer, truth) for answer, truth in answers if answer.yes]
    unsure = [(answer, truth) for answer, truth in answers if not answer.yes and answer.unknown]
    _section(
        "2. Classify",
        f"Now {len(answers)} patches that it has never seen. Every class gets a yes, no or unknown."
        f" The best guess was right for {right}; {len(sure)} had a yes, and"
        f" {sum(truth in answer.yes for answer, truth in sure)} of those were right.",
    )
    for intro, examples in ("One it is sure of", sure), ("One it cannot decide", unsure):
        if examples:
            answer, truth = min(examples, key=lambda example: len(example[0][example[0].best].why))
            out.print(Text(f"{intro} (really {truth}).", "italic"), headline(answer))
            shown = [mark for mark in answer.marks.values() if mark.mark != "no"]
            out.print(marks_table(shown))
            out.print(
                Text(f"no: {', '.join(answer.no)}", "dim"), end="\n\n" if examples is sure else "\n"
            )


def _show_next_steps() -> None:
    _section("Next", "The demo's service has stopped, and left nothing behind. Try:")
    steps = terminal.table("", "")
    for command, purpose in {
        "hedgerow demo --watch": "see it meet drift, live",
        "hedgerow evaluate FILE --target COL": "backtest on your own data",
        "hedgerow serve --http 127.0.0.1:8050": "run the service and its web page",
        "hedgerow learn MODEL FILE --target COL": "teach it",
    }.items():
        steps.add_row(Text(command, "cyan"), purpose)
    out.print(steps)


def _section(title: str, text: str) -> None:
    out.print()
    out.rule(Text(title, "bold"), align="left", style="green")
    out.print(text, end="\n\n")


def drift(http: str) -> None:
    from hedgerow_service.cli.watch import watch

    with _temporary_model("loans", http) as (model, server), ThreadPoolExecutor(1) as pool:
        model.create()
        out.print(
            "Synthetic loan applications (Agrawal's generator) are streaming in. Every"
            f" {_POLICY_ROWS:,} rows the lender changes its policy without telling the model:"
            " watch rebuilds spike, then settle. Ctrl-C stops."
        )
        terminal.say(f"Web page: http://{server.http_address}/", "bold cyan")
        terminal.say(f"Try also: hedgerow concepts loans --server {server.address}", "dim")
        stop = threading.Event()
        feeding = pool.submit(_feed, model, stop)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                watch(model, out)
        finally:
            stop.set()
        feeding.result()


def _feed(model: Model, stop: threading.Event) -> None:
    for turn, (function, policy) in enumerate(itertools.cycle(_POLICIES.items())):
        terminal.say(f"Row {turn * _POLICY_ROWS:,}: loans now depend on {policy}.", "yellow")
        applications = iter(synth.Agrawal(classification_function=function, seed=turn))
        for _ in range(_POLICY_ROWS // _BATCH_ROWS):
            objects, labels = zip(*itertools.islice(applications, _BATCH_ROWS), strict=True)
            model.learn_many(objects, ["decline" if label else "approve" for label in labels])
            if stop.wait(_BATCH_SECONDS):
                return
