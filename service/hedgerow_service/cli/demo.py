"""`hedgerow demo`: a real service on a free port, with a store that is thrown away."""

import contextlib
import itertools
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text

from hedgerow.results import Answer
from hedgerow_service.cli import terminal
from hedgerow_service.cli.answers import clues_table, headline, marks_table
from hedgerow_service.cli.concepts import rules_table
from hedgerow_service.cli.flags import option
from hedgerow_service.cli.stats import outcomes_table, rebuild_rates
from hedgerow_service.cli.terminal import out, percent
from hedgerow_service.cli.tickets import Ticket, tickets
from hedgerow_service.cli.watch import watch
from hedgerow_service.config import ServerConfig

if TYPE_CHECKING:
    from hedgerow_service import Model

_LEARNED = 4000
_HELD_BACK = 300
_FEATURES = ("message", "amount", "account_days")
_STOLEN = "My wallet was stolen, and now there is a purchase that I never made"
_BATCH_ROWS = 100
_BARS = 8
_BATCH_SECONDS = 0.25
_POLICY_ROWS = 8000
# These describe the first three functions of Agrawal's generator.
_POLICIES = {0: "age alone", 1: "age and salary", 2: "age and education"}


def demo(
    live: Annotated[bool, option("--watch", "Keep running on a stream that drifts.")] = False,
    http: Annotated[
        str, option("--http", "Where --watch serves the web page.", "HOST:PORT")
    ] = "127.0.0.1:0",
) -> None:
    if live:
        _drift(http)
    else:
        _tour()


@contextlib.contextmanager
def _temporary_model(name: str, http: str | None = None) -> Iterator[tuple["Model", Any]]:
    from hedgerow_service import connect
    from hedgerow_service.server.run import background_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The store is then removed too.
    with tempfile.TemporaryDirectory(prefix="hedgerow-demo-") as folder:
        # Nothing here is kept, so another terminal's client must not hold up Ctrl-C.
        config = ServerConfig(listen="127.0.0.1:0", http=http, store=folder, drain_seconds=0)
        with background_server(config) as server, connect(server.address) as client:
            yield client.model(name), server


def _tour() -> None:
    out.print(Text.assemble(("Hedgerow", "bold green"), " learns rules from a stream of objects."))
    rows = list(tickets(_LEARNED + _HELD_BACK))
    with _temporary_model("triage") as (model, server):
        _section(
            "1. Learn",
            f"A service is running on {server.address}. We stream it {_LEARNED:,} made-up support"
            " tickets: a message, an amount, the account's age, and the team that dealt with it.",
        )
        with terminal.progress("Learning") as advance:
            for first in range(0, _LEARNED, _BATCH_ROWS):
                batch = rows[first : first + _BATCH_ROWS]
                teams, ids = [one["team"] for one in batch], [one["id"] for one in batch]
                model.learn_many(map(_features, batch), teams, ids)
                advance(len(batch), first / _LEARNED)
        stats = model.stats()
        out.print(outcomes_table(stats.outcomes))
        _show_answers(model, rows[_LEARNED:])
        _section(
            "3. Concepts", "Each team is a few rules that you can read, and its telling words:"
        )
        out.print(rules_table(model.concepts(), limit=2))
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


def _features(ticket: Mapping[str, object]) -> dict[str, object]:
    return {name: ticket[name] for name in _FEATURES}


def _show_answers(model: "Model", unseen: Sequence[Ticket]) -> None:
    answered = list(zip(model.classify_many(map(_features, unseen)), unseen, strict=True))
    right = sum(answer.best == ticket["team"] for answer, ticket in answered)
    sure = [ticket["team"] in answer.yes for answer, ticket in answered if answer.yes]
    _section(
        "2. Classify",
        f"Now {len(unseen)} tickets that it has never seen. Every team gets a yes, no or unknown."
        f" The best guess was right for {right}; {len(sure)} had a yes, and {sum(sure)} of those"
        " were right. Here are two, with the words behind each answer:",
    )
    _show_answer(model, {"message": _STOLEN, "amount": 120, "account_days": 400})
    _, unsure = min(answered, key=lambda pair: _confidence(pair[0]))
    out.print()
    _show_answer(model, _features(unsure))


def _confidence(answer: Answer) -> tuple[bool, bool, float]:
    return bool(answer.yes), not answer.unknown, answer[answer.best].score


def _show_answer(model: "Model", ticket: Mapping[str, object]) -> None:
    answer = model.classify(ticket, explain=True)
    out.print(Text(f'"{ticket["message"]}"', "italic"))
    out.print(headline(answer))
    shown = [one for one in answer.marks.values() if one.mark != "no" or one.name == answer.best]
    out.print(marks_table(replace(one, explanation=None) for one in shown), clues_table(answer))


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


def _drift(http: str) -> None:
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


def _feed(model: "Model", stop: threading.Event) -> None:
    from river.datasets import synth

    for turn, (function, policy) in enumerate(itertools.cycle(_POLICIES.items())):
        terminal.say(f"Row {turn * _POLICY_ROWS:,}: loans now depend on {policy}.", "yellow")
        applications = iter(synth.Agrawal(classification_function=function, seed=turn))
        for _ in range(_POLICY_ROWS // _BATCH_ROWS):
            objects, labels = zip(*itertools.islice(applications, _BATCH_ROWS), strict=True)
            model.learn_many(objects, ["decline" if label else "approve" for label in labels])
            if stop.wait(_BATCH_SECONDS):
                return
