"""Reads a stream's messages by the rules for a file's rows."""

import functools
from collections.abc import Callable, Mapping, Sequence

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.limits import FEATURES_MAX
from hedgerow.names import tidy, too_many
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells, json_records
from hedgerow_service.cli.files.options import Dialect, Roles
from hedgerow_service.cli.files.packer import Packer

Message = Mapping[bytes, bytes]


class MessageReader:
    """A message has a field for each column, or else one field that holds a JSON object."""

    def __init__(
        self,
        roles: Roles,
        dialect: Dialect,
        warn: Callable[[str], None],
        *,
        known: Mapping[str, str] | None = None,
        multilabel: bool = False,
        advisers: str = Settings.advisers,
    ) -> None:
        self._packer = Packer(roles, dialect, warn, known, multilabel=multilabel, advisers=advisers)
        self.kinds = self._packer.kinds
        self._encoding = cells.checked_encoding(dialect.encoding)
        self._not_features = {roles.target, roles.id, *roles.ignore}
        self._name = functools.lru_cache(cells.COLUMNS_MAX)(self._read_name)

    def read(self, messages: Sequence[Message]) -> Batch:
        """Make a row of each message. Raise LimitError if they are too wide for one batch."""
        table = cells.table_of_records(dict(enumerate(messages, start=1)), self._fields)
        return self._packer.pack(self._packer.with_expected_case(cells.trimmed_table(table)))

    def _fields(self, message: Message) -> cells.Fields:
        fields: cells.Fields
        try:
            texts = [value.decode(self._encoding) for value in message.values()]
            if len(texts) == 1 and texts[0].lstrip().startswith("{"):
                fields = json_records.fields_of(texts[0])
            else:
                fields = list(zip(map(self._name, message), texts, strict=True))
        except UnicodeError:
            raise InputError(f"is not {self._encoding} text") from None
        if len(fields) > FEATURES_MAX:
            features = sum(name not in self._not_features for name, _ in fields)
            if features > FEATURES_MAX:
                raise InputError(f"has {features} features, and {too_many('features')}")
        return fields

    def _read_name(self, name: bytes) -> str:
        return tidy(name.decode(self._encoding))
