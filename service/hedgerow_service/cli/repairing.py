"""`hedgerow inspect` and `repair`, for a model that a server cannot load."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

from rich.text import Text

from hedgerow.errors import HedgerowError
from hedgerow_service.cli import terminal
from hedgerow_service.cli.flags import AsJson, ModelName, Remote, Yes, explicit_option
from hedgerow_service.cli.terminal import local_time, plain

if TYPE_CHECKING:
    from hedgerow_service.results import Inspection


def inspect(name: ModelName, *, as_json: AsJson = False, remote: Remote) -> None:
    with remote.model(name) as model:
        _show(name, model.inspect(), as_json)


def repair(
    name: ModelName,
    *,
    skip: Annotated[
        int | None,
        explicit_option("--skip", "Drop this entry of the log for good.", "ENTRY", min=1),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    if skip and not yes:
        terminal.confirm(
            f"Skip entry {skip} of {name} on every server, and lose what it holds?",
            f"skipping entry {skip} loses what it holds for good",
        )
    with remote.model(name) as model:
        found = model.repair(skip or 0)
    _show(name, found, as_json)
    if found.trouble:
        raise HedgerowError(f"{name} still cannot be loaded")


def _show(name: str, found: "Inspection", as_json: bool) -> None:
    if as_json:
        terminal.print_json(dataclasses.asdict(found))
        return
    if found.trouble:
        terminal.say(f"{name} is in trouble: {found.trouble}", "bold red")
    else:
        state = f"loaded, in {found.memory_bytes / 2**20:,.1f} MB" if found.loaded else "not loaded"
        terminal.say(f"{name}: no trouble known to this server; {state}", "bold")
    terminal.say(f"revision:    {found.revision}")
    terminal.say(f"checkpoints: {', '.join(map(str, found.checkpoints)) or 'none'}")
    terminal.say(f"pending:     {found.pending:,}")
    terminal.say(f"skipped:     {found.quarantined:,}")
    table = terminal.table(">entry", "kind", "written", ">bytes", "request id", "")
    for entry in found.entries:
        mark = "skipped" if entry.quarantined else "stuck" * (entry.sequence == found.stuck_at)
        table.add_row(
            str(entry.sequence),
            plain(entry.kind),
            local_time(entry.unix_ms),
            f"{entry.bytes:,}",
            plain(entry.request_id),
            Text(mark, "red"),
        )
    if found.entries:
        terminal.out.print("", table)
    if found.stuck_at:
        terminal.note(
            f"Once the cause is mended, `hedgerow repair {name}` tries again. As a last resort,"
            f" `hedgerow repair {name} --skip {found.stuck_at}` drops that entry for good."
        )
