"""The public data streams, which live outside the repository."""

import csv
import dataclasses
import gzip
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hedgerow.data.batch import Batch

DATA = Path(os.environ.get("HEDGEROW_DATA", Path(__file__).parents[2] / "shared" / "data"))
NUMERIC = ["elec", "weather", "segment", "phishing", "bananas", "covertype", "shuttle", "outdoor"]
TEN = [*NUMERIC, "adult", "nursery"]
MULTILABEL = ["emotions", "scene", "yeast", "medical", "enron"]
TEXT = ["banking77", "sms"]


@dataclass(frozen=True)
class Stream:
    name: str
    objects: list[dict[str, float | str]]
    labels: list[Any]  # a class for each object, or a list of classes if multilabel
    nominal: list[str]
    multilabel: bool

    def batch(self) -> Batch:
        return Batch.from_objects(self.objects, self.labels).in_columns()

    def take(self, rows: Sequence[int]) -> "Stream":
        objects, labels = [self.objects[row] for row in rows], [self.labels[row] for row in rows]
        return dataclasses.replace(self, objects=objects, labels=labels)


def load(name: str) -> Stream:
    about = json.loads((DATA / "columns.json").read_text())[name]
    worded, ignored = {*about["nominal"], *about.get("text", ())}, set(about["ignore"])
    objects, labels = [], []
    with gzip.open(DATA / f"{name}.csv.gz", "rt", newline="") as file:
        for row in csv.DictReader(file):
            label = row.pop("class")
            labels.append([c for c in label.split("|") if c] if about["multilabel"] else label)
            objects.append(
                {
                    column: cell if column in worded else float(cell)
                    for column, cell in row.items()
                    if cell and column not in ignored
                }
            )
    return Stream(name, objects, labels, about["nominal"], about["multilabel"])
