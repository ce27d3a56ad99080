"""Options that several commands share. Nothing heavy is imported until a command runs."""

import contextlib
import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hedgerow.errors import InputError
from hedgerow_service.cli.files.options import Dialect, Format, Roles
from hedgerow_service.config import ServerConfig

if TYPE_CHECKING:
    from hedgerow_service import Client, Model


def option(flag: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    """An option that can also be given as a variable: --skip-rows as HEDGEROW_SKIP_ROWS."""
    variable = "HEDGEROW_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(
        flag, help=help, metavar=metavar, envvar=variable, show_envvar=False, **more
    )


def explicit_option(flag: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    """An option that changes a live model or confirms a change, and therefore has no variable."""
    return typer.Option(flag, help=help, metavar=metavar, **more)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter, which Typer cannot."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*[values.pop(field.name) for field in dataclasses.fields(group)])
        command(**values)

    by_keyword = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def pairs(texts: Sequence[str] | None, what: str) -> dict[str, str]:
    """Read arguments of the form NAME=VALUE."""
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or not (name := name.strip()):
            raise InputError(f"{what} takes NAME=VALUE, not {text!r:.80}")
        if name in found:
            raise InputError(f"{what} was given {name!r:.80} twice")
        found[name] = value
    return found


ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
ModelOrVersion = Annotated[
    str, typer.Argument(metavar="MODEL", help="The model's name, or MODEL@VERSION.")
]
Yes = Annotated[bool, explicit_option("--yes", "Do not ask first.")]
DataFile = Annotated[
    str,
    typer.Argument(metavar="FILE", help="CSV, TSV, JSON, Parquet or xlsx; - is standard input."),
]
AsJson = Annotated[bool, option("--json", "Print JSON.")]
Set = Annotated[
    list[str] | None,
    option("--set", "A setting of a new model, such as window=10000. Repeatable.", "KEY=VALUE"),
]
Ignore = Annotated[list[str] | None, option("--ignore", "A column to skip. Repeatable.", "COL")]
Nominal = Annotated[
    list[str] | None, option("--nominal", "A feature that holds categories. Repeatable.", "COL")
]
Numeric = Annotated[
    list[str] | None, option("--numeric", "A feature that holds numbers. Repeatable.", "COL")
]
Texts = Annotated[
    list[str] | None, option("--text", "A feature that holds free text. Repeatable.", "COL")
]
Times = Annotated[
    list[str] | None, option("--time", "A feature that holds dates or times. Repeatable.", "COL")
]
Entities = Annotated[
    list[str] | None,
    option("--entity", "Ids to know by their history, such as customers. Repeatable.", "COL"),
]


def new_settings(settings: Sequence[str] | None, entities: Sequence[str] | None) -> dict[str, str]:
    """Read --set and --entity."""
    given = pairs(settings, "--set")
    if entities and "entity" in given:
        raise InputError("give --entity or --set entity, but not both")
    return given | ({"entity": "|".join(entities)} if entities else {})


@dataclass
class Remote:
    server: Annotated[str, option("--server", "The service.", "HOST:PORT")] = ServerConfig.listen
    token_file: Annotated[
        Path | None, option("--token-file", "Holds a token; or set HEDGEROW_TOKEN.", "FILE")
    ] = None
    tls: Annotated[bool, option("--tls", "Use TLS. The next three imply it.")] = False
    ca_file: Annotated[
        Path | None, option("--ca-file", "The authority that signed the server.", "FILE")
    ] = None
    cert_file: Annotated[
        Path | None, option("--cert-file", "Your certificate, for mutual TLS.", "FILE")
    ] = None
    key_file: Annotated[Path | None, option("--key-file", "Its private key.", "FILE")] = None
    timeout: Annotated[float, option("--timeout", "The deadline of each call.", "SECONDS")] = 30

    def connect(self) -> "Client":
        from hedgerow_service import Tls, connect

        token = os.environ.get("HEDGEROW_TOKEN", "")
        if self.token_file:
            token = self.token_file.read_text("utf-8-sig", errors="replace")
        tls = None
        if self.tls or self.ca_file or self.cert_file or self.key_file:
            tls = Tls(ca_file=self.ca_file, cert_file=self.cert_file, key_file=self.key_file)
        return connect(self.server, token=token.strip() or None, tls=tls, timeout=self.timeout)

    @contextlib.contextmanager
    def model(self, name: str) -> Iterator["Model"]:
        with self.connect() as client:
            yield client.model(name)


@dataclass
class Notation:
    """How values are written."""

    decimal: Annotated[
        str, option("--decimal", "The decimal mark, if the cells do not show it.", "CHAR")
    ] = Dialect.decimal
    thousands: Annotated[str | None, option("--thousands", "The thousands mark.", "CHAR")] = None
    currency: Annotated[
        str | None, option("--currency", "A sign or code beside amounts, such as $.", "SIGN")
    ] = None
    date_format: Annotated[
        str | None, option("--date-format", "For times that are not ISO: '%d/%m/%Y'.", "FORMAT")
    ] = None
    missing: Annotated[
        list[str] | None, option("--missing", "A word that means no value. Repeatable.", "WORD")
    ] = None

    def dialect(self) -> Dialect:
        return Dialect(
            decimal=self.decimal,
            thousands=self.thousands or "",
            currency=self.currency or "",
            date_format=self.date_format,
            missing=tuple(self.missing or ()),
        )


@dataclass
class Layout(Notation):
    """How a file and its values are written."""

    format: Annotated[
        Format | None, option("--format", "The input's format, if its name does not say.")
    ] = None
    delimiter: Annotated[
        str | None, option("--delimiter", "Between cells; by default the header's.", "CHAR")
    ] = None
    encoding: Annotated[str, option("--encoding", "Such as cp1252.", "NAME")] = Dialect.encoding
    skip_rows: Annotated[int, option("--skip-rows", "Lines above the header.", "N", min=0)] = 0

    def dialect(self) -> Dialect:
        return dataclasses.replace(
            super().dialect(),
            format=self.format,
            delimiter="\t" if self.delimiter in ("tab", r"\t") else self.delimiter,
            encoding=self.encoding,
            skip_rows=self.skip_rows,
        )


Vectors = Annotated[
    list[str] | None, option("--vector", "A feature that holds embeddings. Repeatable.", "COL")
]


@dataclass
class Training:
    target: Annotated[str, option("--target", "The column that holds the class.", "COL")]
    id: Annotated[
        str | None, option("--id", "The column of ids. A known id replaces its row.", "COL")
    ] = None
    ignore: Ignore = None
    nominal: Nominal = None
    numeric: Numeric = None
    text: Texts = None
    time: Times = None
    entity: Entities = None
    vector: Vectors = None
    settings: Set = None

    def asked(self) -> dict[str, str]:
        return new_settings(self.settings, self.entity)

    def roles(self) -> Roles:
        if not self.target:
            raise InputError("--target needs the name of a column")
        return Roles(
            self.target,
            self.id,
            ignore=self.ignore or (),
            nominal=self.nominal or (),
            numeric=self.numeric or (),
            text=self.text or (),
            time=self.time or (),
            entity=tuple(filter(None, self.asked().get("entity", "").split("|"))),
            vector=self.vector or (),
        )


@dataclass
class Query:
    alpha: Annotated[
        float | None, option("--alpha", "The significance level; by default the model's.", "A")
    ] = None
    strategy: Annotated[
        str | None, option("--strategy", "a, b, c, adt, conformal or conformal_per_class.", "S")
    ] = None
