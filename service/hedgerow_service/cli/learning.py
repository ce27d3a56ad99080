"""`hedgerow learn`."""

import contextlib
import dataclasses
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from hedgerow.errors import InputError
from hedgerow.explain.render import counted
from hedgerow.reports import Tally
from hedgerow.settings import Settings
from hedgerow_service.cli import terminal
from hedgerow_service.cli.flags import (
    AsJson,
    DataFile,
    Layout,
    ModelName,
    Notation,
    Remote,
    Training,
    explicit_option,
)
from hedgerow_service.cli.models import feature_kinds
from hedgerow_service.cli.stats import outcomes_table
from hedgerow_service.errors import AlreadyExistsError, NotFoundError, not_found

if TYPE_CHECKING:
    from hedgerow.data.batch import Batch
    from hedgerow_service import Model
    from hedgerow_service.cli.files.source import Source
    from hedgerow_service.cli.intake import Rejections
    from hedgerow_service.cli.resuming import NewRows, Upload
    from hedgerow_service.client.results import ModelInfo


class Destination:
    """The model that rows will be learned into, which may not exist yet."""

    def __init__(self, model: "Model", training: Training) -> None:
        self._model = model
        self._asked = training.asked()
        self._declared = training.roles().declared
        self.settings = Settings.parse(self._asked)
        self.kinds: dict[str, str] | None = None  # It is None until the model exists.
        self._loss = ""
        try:
            self._adopt(model.info())
        except NotFoundError as error:
            if error.args != not_found(model.name).args:  # The server says that it was lost.
                self._loss = str(error)

    def create(self) -> None:
        """Make it, unless it exists or the first rows would make the same model."""
        if self.kinds is None and (self._asked or self._declared):
            try:
                self._adopt(self._model.create(self._asked, self._declared))
            except AlreadyExistsError:
                self._adopt(self._model.info())
            if self._loss:
                terminal.warn(f"{self._loss}. A new model has taken its place")

    def _adopt(self, info: "ModelInfo") -> None:
        for key, text in self._asked.items():
            if getattr(self.settings, key) != getattr(info.settings, key):
                raise InputError(
                    f"{info.name} has {key}={info.settings.as_text()[key]}, and --set is for a new"
                    f" model; use another name, or `hedgerow update {info.name} --set {key}={text}`"
                )
        self.settings, self.kinds = info.settings, feature_kinds(info)


def learn(
    name: ModelName,
    file: DataFile,
    *,
    training: Training,
    again: Annotated[
        bool, explicit_option("--again", "Learn rows that were learned before.")
    ] = False,
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    """If it is interrupted, run it again: rows already learned are skipped."""
    from hedgerow_service.cli.intake import Rejections, advise_on_history, open_file, show_kinds

    with remote.model(name) as model:
        roles, destination = training.roles(), Destination(model, training)
        reader, pieces = open_file(
            file, layout.dialect(), roles, destination.settings, destination.kinds
        )
        show_kinds(reader.kinds)
        pieces = advise_on_history(pieces, reader.kinds, destination.settings)
        destination.create()
        new_rows = _new_rows(model, training, layout, again)
        progress = _Progress(model, Rejections(roles), new_rows)
        try:
            uploads = new_rows.uploads(pieces, reader.source.live)
            progress.run(uploads, reader.source)
        except BaseException:
            if progress.learned:
                advice = "" if again or reader.source.live else " Run it again to learn the rest."
                terminal.note(f"Stopped after {counted(progress.rows, 'row')}.{advice}")
            raise
    progress.rejections.summarise(progress.rows, may_retype=True)
    if as_json:
        terminal.print_json(progress.as_json() | {"kinds": reader.kinds})
    else:
        progress.show()
    if progress.skipped:
        terminal.warn(
            f"skipped {counted(progress.skipped, 'row')} that {name} had already been given;"
            " --again learns them a second time"
        )
    elif progress.rejections.count and not roles.id:
        terminal.note("Learn mended rows from a file of their own, since the others have no ids.")


def _new_rows(model: "Model", training: Training, layout: Layout, again: bool) -> "NewRows":
    from hedgerow_service.cli.resuming import NewRows

    notation = [getattr(layout, field.name) for field in dataclasses.fields(Notation)]
    options = repr(
        [training.target, training.id, sorted(training.ignore or ()), *filter(None, notation)]
    )
    if again:
        return NewRows(model.name, (), options, uuid.uuid4().hex, bool(training.id))
    learned, latest_action = [], 0
    with contextlib.suppress(NotFoundError):
        # The server still knows a request id after a rollback, so ids must differ after one.
        latest_action = max((action.at.sequence for action in model.actions()), default=0)
        learned = model.file_batches()
    # Rows with ids may be sent again in an earlier form, which must not pass for a retry.
    salt = repr([latest_action, training.roles(), layout, training.id and learned[-1:]])
    return NewRows(model.name, learned, options, salt, bool(training.id))


class _Progress:
    """Sends the batches, and counts what became of their rows."""

    def __init__(self, model: "Model", rejections: "Rejections", new_rows: "NewRows") -> None:
        self.rejections = rejections
        self.learned = self._sent = self._repeated = self._replaced = 0
        self._model, self._new_rows = model, new_rows
        self._outcomes: Counter[str] = Counter()
        self._seconds = 0.0

    @property
    def rows(self) -> int:
        return self._sent + self._new_rows.skipped

    @property
    def skipped(self) -> int:
        return self._repeated + self._new_rows.skipped

    def run(self, uploads: Iterable["Upload"], source: "Source") -> None:
        unanswered: deque[Sequence[int]] = deque()

        def requests() -> Iterator[tuple["Batch", str]]:
            for batch, rows, request_id in uploads:
                unanswered.append(rows)
                yield batch, request_id

        if source.live:  # A stream reads ahead, so a reply would wait for the pipe's next rows.
            replies = (self._model.learn_many(batch, request_id=id) for batch, id in requests())
        else:
            replies = self._model.learn_stream(requests())
        start = time.perf_counter()
        with terminal.progress("Learning") as advance:
            for reply in replies:
                rows = unanswered.popleft()
                self._sent += len(rows)
                self.rejections.add(reply.rejections, rows)
                if reply.duplicate:
                    self._repeated += reply.learned
                else:
                    self.learned += reply.learned
                    self._replaced += reply.replaced
                    self._outcomes.update(reply.counts)
                    for notice in reply.notices:
                        terminal.warn(notice)
                advance(len(rows), source.share_read)
        self._seconds = time.perf_counter() - start

    def as_json(self) -> dict[str, object]:
        return {
            "rows": self.rows,
            "learned": self.learned,
            "skipped": self.skipped,
            "replaced": self._replaced,
            "outcomes": {name: self._outcomes[name] for name in Tally().outcomes},
            "revision": self._model.revision,
        } | self.rejections.as_json()

    def show(self) -> None:
        summary = f"{self._model.name} learned {counted(self.learned, 'row')}"
        if self.learned:
            summary += f" in {self._seconds:.1f} s"
        if self._replaced:
            summary += f"; {self._replaced:,} replaced a row with the same id"
        terminal.say(summary + ".", "bold")
        if self.learned:
            terminal.out.print(outcomes_table(self._outcomes))
