"""A sentence encoder, which gives each object's text a vector before a model sees it.

Its arithmetic differs between processors, so it stands outside the model: a text is encoded once,
and the vector is what is logged and learned. This is the one module here that reads files.
"""

import dataclasses
import functools
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hedgerow import limits
from hedgerow.core.inputs.words import reply_in, word_count
from hedgerow.data.batch import NO_TEXT, Batch, Column
from hedgerow.errors import InputError
from hedgerow.lists import MEANING, vector_text
from hedgerow.names import category_name
from hedgerow.reports import Feature
from hedgerow.settings import Settings, split_encoder
from hedgerow.view import View

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_TOKENS_MAX = 256
_CHARACTERS_MAX = 16 * _TOKENS_MAX  # The tokenizer need not read what it would drop.


class Encoder:
    """An ONNX model from a folder, or from the Hugging Face hub. Threads may share it."""

    def __init__(self, source: str, threads: int | None = None) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise InputError("an encoder needs: pip install 'hedgerow[encoder]'") from None
        weights, tokenizer, pooling = _files(source)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer)).compile()
            self._truncation = tokenizers.Truncation(_TOKENS_MAX)
            self._inputs = [one.name for one in self._session.get_inputs()]
            about = json.loads(pooling.read_bytes()) if pooling else {}
            self._by_first_token = bool(about.get("pooling_mode_cls_token"))
            self._vector("a trial")
        except Exception as error:  # onnxruntime's errors have no narrower base.
            raise InputError(f"{source!r} is not a sentence encoder: {error!s:.300}") from None
        digest = hashlib.sha256(b"first token" * self._by_first_token + tokenizer.read_bytes())
        with weights.open("rb") as file:
            self.weights = hashlib.file_digest(file, lambda: digest).hexdigest()[:16]
        self.source = source
        self._threads = ThreadPoolExecutor(threads or os.cpu_count(), "hedgerow-encode")
        self._latest_vector = functools.lru_cache(1)(self._vector)  # to classify, and then learn

    def __str__(self) -> str:
        """The `encoder` setting of a model that uses it."""
        return f"{self.source}@{self.weights}"

    def begin(self, text: str) -> Future[str]:
        return self._threads.submit(self._vector, text)

    def vectors(self, texts: list[str]) -> list[str]:
        if len(texts) == 1:
            return [self._latest_vector(texts[0])]
        return list(self._threads.map(self._vector, texts))

    def _vector(self, text: str) -> str:
        """Each text goes through alone, since a quantised model lets a batch's texts interact."""
        whole = text[:_CHARACTERS_MAX].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(whole, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        [output] = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        if output.ndim == 2:  # It has a vector for each token.
            output = output[0] if self._by_first_token else output.mean(axis=0)
        return vector_text(output)


def _files(source: str) -> tuple[Path, Path, Path | None]:
    find = functools.partial(_in_folder if Path(source).is_dir() else _on_hub, source)
    tokenizer = find(_TOKENIZER)
    weights = tokenizer and next(filter(None, map(find, _WEIGHTS)), None)
    if not tokenizer or not weights:
        raise InputError(
            f"no encoder {source!r:.200} was found: it must be a folder, or a model on the Hugging"
            f" Face hub that can be reached, with {_TOKENIZER} and onnx/model.onnx"
        )
    return weights, tokenizer, find(_POOLING)


def _in_folder(folder: str, name: str) -> Path | None:
    return path if (path := Path(folder, name)).is_file() else None


def _on_hub(model: str, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except (OSError, ValueError, errors.EntryNotFoundError):
        return None


_loaded = functools.lru_cache(4)(Encoder)


def load(setting: str) -> Encoder:
    """The encoder that a setting names, if it has the weights that the setting records."""
    source, weights = split_encoder(setting)
    encoder = _loaded(source)
    if weights and weights != encoder.weights:
        raise InputError(
            f"the model was made with the weights {weights} of {source!r}, which now has"
            f" {encoder.weights}; vectors from other weights cannot be compared with its own"
        )
    return encoder


def pinned(settings: Settings) -> Settings:
    """The settings of a new model, recording the weights of any encoder."""
    if not settings.encoder or split_encoder(settings.encoder)[1]:
        return settings
    return dataclasses.replace(settings, encoder=str(load(settings.encoder)))


def messages(view: View, batch: Batch) -> list[str]:
    """What the encoder is to read of each object. Its shortest text is first, so none is lost."""
    texts: dict[str, dict[int, str]] = defaultdict(dict)  # by feature and row
    for row, features in enumerate(batch.objects):
        for key, value in features.items():
            if isinstance(value, str):
                texts[str(key)][row] = value
    for name, column in batch.columns.items():
        for row, code in enumerate(() if column.codes is None else column.codes.tolist()):
            if code != NO_TEXT:
                texts[name][row] = column.texts[code]
    parts: list[list[str]] = [[] for _ in range(batch.rows)]
    known = {one.name: one for one in view.features}
    for name, its in texts.items():
        if _is_text(known.get(name), name in view.declared, its.values()):
            for row, text in its.items():
                parts[row].append(reply_in(category_name(text)))
    return ["\n".join(sorted(filter(None, its), key=lambda one: (len(one), one))) for its in parts]


def _is_text(feature: Feature | None, declared: bool, values: Collection[str]) -> bool:
    """Until the model has made up its mind, the values in hand decide."""
    if feature and (feature.banned or declared or feature.kind != "nominal"):
        return feature.kind == "text" and not feature.banned
    return 2 * sum(word_count(value) >= limits.PHRASE_WORDS for value in values) >= len(values)


def with_vectors(batch: Batch, texts: list[str], vectors: Mapping[str, str]) -> Batch:
    """The batch, with the vector of each row's text in the place of any that it had."""
    if batch.objects:
        pairs = zip(batch.objects, texts, strict=True)
        objects = [{**features, MEANING: vectors.get(text)} for features, text in pairs]
        return dataclasses.replace(batch, objects=objects)
    places = {text: place for place, text in enumerate(vectors)}
    codes = np.array([places.get(text, NO_TEXT) for text in texts], np.int32)
    column = Column(None, codes, list(vectors.values()))
    return dataclasses.replace(batch, columns={**batch.columns, MEANING: column})


def encoded(view: View, batch: Batch) -> Batch:
    """The batch as a model in this process needs it."""
    if not view.settings.encoder:
        return batch
    texts = messages(view, batch)
    distinct = list(dict.fromkeys(filter(None, texts)))
    vectors = load(view.settings.encoder).vectors(distinct)
    return with_vectors(batch, texts, dict(zip(distinct, vectors, strict=True)))
