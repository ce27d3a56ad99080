"""The flags that the engine's benchmarks share."""

import argparse
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hedgerow.settings import Settings


@dataclass(frozen=True)
class Options:
    settings: Mapping[str, Any]  # those of Hedgerow's that were given
    peers: Sequence[str]
    streams: Sequence[str]
    seeds: int
    rows: int | None


def run(
    about: str | None,
    parts: Mapping[str, Callable[[Options], None]],
    argv: Sequence[str],
    *,
    peers: Collection[str] = (),
    usual_peers: Sequence[str] = (),
    streams: Sequence[str] = (),
    seeds: int = 0,
    rows: int | None = None,
) -> None:
    """Run the parts that `--only` names. A flag is offered only if it is given a default here."""
    parser = argparse.ArgumentParser(description=about)
    parser.set_defaults(peers=usual_peers, streams=streams, seeds=seeds, rows=rows)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    if peers:
        usual = f"default: {' '.join(usual_peers) or 'none'}; with no names, none"
        parser.add_argument("--peers", nargs="*", choices=[*peers, "all"], help=usual)
    if streams:
        parser.add_argument("--streams", nargs="+", help=f"default: {' '.join(streams)}")
    if seeds:
        parser.add_argument("--seeds", type=int, help=f"default: {seeds}")
    if rows:
        parser.add_argument("--rows", type=int, help=f"the most of a stream; default: {rows}")
    given = parser.parse_args(argv)
    texts = dict(pair.partition("=")[::2] for pair in given.set)
    settings = {name: getattr(Settings.parse(texts), name) for name in texts}
    chosen = list(peers) if "all" in given.peers else given.peers
    for name in given.only:
        parts[name](Options(settings, chosen, given.streams, given.seeds, given.rows))
