"""Every bound of the service. A refusal names its limit in lower case, as docs/limits.md does."""

import re

from hedgerow.errors import InputError, LimitError

MESSAGE_BYTES_MAX = 32 << 20
BATCH_ROWS_MAX = 100_000
MARKS_MAX = 100_000  # rows times classes in one Classify with readable answers
PACKED_MARKS_MAX = 2_000_000  # the same with packed answers
FLAGS_MAX = 400_000  # warnings about new values in the reply to one Classify
ENTRY_BYTES_MAX = 64 << 20  # one write as the log holds it
IMPORT_BYTES_MAX = 512 << 20
MODEL_BYTES_MAX = 384 << 20  # in memory; a third of the memory budget, if that is more
VERSION_BYTES_MAX = 200 << 20  # a rollback logs it whole, and Redis's replica buffer takes 256 MiB
VERSIONS_MAX = 20  # named ones, for each model
AUTOMATIC_VERSIONS_KEPT = 5  # those that rollbacks, imports and updates saved
FORGOTTEN_IDS_KEPT = 1_000_000  # as hashes, for each model
ACTIONS_KEPT = 256
READS_MAX = 64  # slow reads of one model that run or wait on one server process
MODEL_NAME_LENGTH_MAX = 64
REQUEST_ID_LENGTH_MAX = 128
MODELS_MAX = 10_000
PAGE_SIZE_MAX = 1000  # models, objects of a review queue, or complexes
PENDING_IDS_MAX = 1_000_000  # for each model
PENDING_OBJECT_BYTES_MAX = 256 << 10
STREAMS_MAX = 1000  # open at once on one server process
BACKLOG_BYTES_MAX = 128 << 20  # accepted and not yet applied, for each model on one server process
BACKLOG_REQUESTS_MAX = 4096
SERVER_BACKLOG_BYTES_MAX = 512 << 20  # the same over all models
REQUESTS_KEPT = 50_000  # a retry is recognised among this many of a model's latest writes
REPLY_BYTES_KEPT = 16 << 20  # of their compressed replies; an older retry gets an error instead

MEMORY_BUDGET_DEFAULT = 1 << 30
PENDING_TTL_SECONDS_DEFAULT = 14 * 24 * 3600

_MODEL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")  # nothing that could end a Redis hash tag


def check(name: str, amount: int, what: str) -> None:
    """Refuse an amount past the limit `name`, as in `check("batch_rows_max", n, "rows")`."""
    limit = globals()[name.upper()]
    if amount > limit:
        raise LimitError(f"{amount} {what} is past the limit of {limit} ({name})")


def check_page_size(limit: int) -> None:
    if limit < 1:
        raise InputError(f"a page must hold at least one item, not {limit}")
    check("page_size_max", limit, "items in a page")


def check_model_name(name: str) -> None:
    if split_version(name)[1]:
        raise InputError(f"{name!r:.140} names a saved version, which can only be read")
    _check_name(name, "model")


def check_version_name(version: str) -> None:
    _check_name(version, "version")


def split_version(name: str) -> tuple[str, str]:
    """The two parts of MODEL@VERSION. Any other name comes back whole, with no version."""
    model, _, version = name.partition("@")
    return (model, version) if version else (name, "")


def _check_name(name: str, what: str) -> None:
    check("model_name_length_max", len(name), f"characters in a {what}'s name")
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a {what}: use the letters A to Z in either case, digits and '_',"
            " and after the first character also '-' and '.'"
        )
