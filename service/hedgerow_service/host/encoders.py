"""The sentence encoders that this server's operator offers. No request makes it load another."""

import asyncio
import dataclasses
import functools
from collections.abc import Sequence

from hedgerow import encoder
from hedgerow.data.batch import Batch
from hedgerow.encoder import Encoder
from hedgerow.settings import Settings, split_encoder
from hedgerow.view import View
from hedgerow_service.errors import InputError, UnavailableError
from hedgerow_service.host.runtime import Runtime, batch_size

_TEXTS_AT_ONCE = 16  # Between these, other calls get a turn, and a cancelled call stops.


class Encoders:
    def __init__(self, runtime: Runtime, offered: Sequence[Encoder]) -> None:
        self._runtime, self.offered = runtime, offered

    def pinned(self, settings: Settings) -> Settings:
        """The settings of a new model, recording the weights of any encoder."""
        if not settings.encoder:
            return settings
        return dataclasses.replace(settings, encoder=str(self._find(settings.encoder)))

    async def encoded(self, view: View, batch: Batch) -> Batch:
        """The batch with a vector for each object's text, if the model has an encoder."""
        if not view.settings.encoder:
            return batch
        run, size = self._runtime.run, batch_size(batch)
        texts = await run(functools.partial(encoder.messages, view, batch), *size)
        distinct, vectors = list(dict.fromkeys(filter(None, texts))), dict[str, str]()
        for start in range(0, len(distinct), _TEXTS_AT_ONCE):
            some = distinct[start : start + _TEXTS_AT_ONCE]
            begun = map(self._find(view.settings.encoder).begin, some)
            found = await asyncio.gather(*map(asyncio.wrap_future, begun))
            vectors.update(zip(some, found, strict=True))
        return await run(functools.partial(encoder.with_vectors, batch, texts, vectors), *size)

    def check(self, used: str, settings: Settings) -> None:
        """Refuse a write that was encoded by another `encoder` setting than its model has."""
        if split_encoder(used)[1] != split_encoder(settings.encoder)[1]:
            if settings.encoder:
                self._find(settings.encoder)
            raise UnavailableError("the model was replaced during this call; try again")

    def _find(self, setting: str) -> Encoder:
        """Weights that a model records are found under any name, since a folder may move."""
        source, weights = split_encoder(setting)
        for offered in self.offered:
            if weights == offered.weights if weights else source == offered.source:
                return offered
        offers = ", ".join(map(str, self.offered)) or "none"
        raise InputError(
            f"this server cannot take new text for a model with the encoder {setting!r:.300}:"
            f" it offers {offers}; `hedgerow serve --encoder` offers one"
        )
