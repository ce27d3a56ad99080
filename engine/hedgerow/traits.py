"""What kinds of feature there are, as plain data. `core/features/table.py` has the derived ones."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class Role(IntEnum):
    PLAIN = 0
    TIME = 1
    TEXT = 2
    VECTOR = 3
    DERIVED = 4


ROLE_NAMES = ("plain", "time", "text", "vector")  # of the users' own features


@dataclass(frozen=True)
class Traits:
    """All that the rest of the engine needs to know of one kind of derived feature."""

    key: str  # under which it is stored
    name: str  # for people, with {source} and {label} filled in
    source: str | None = (
        None  # the kind of feature that it comes from: "time", "nominal" or "entity"
    )
    for_class: bool = False  # each class has one, which only that class's tree tests
    for_number: bool = False  # each numeric feature has one, and is its {label}
    phrase: str = ""  # for people, with {} for a value or a range, if "name is value" reads badly
    categories: tuple[str, ...] = ()  # if it is nominal
    informs: bool = False  # the advisers see it too
    from_past: bool = False  # it depends on earlier rows, and so is stored as it first was
    both_classes: bool = False  # two classes that share a tree each have something to add


class Extent(NamedTuple):
    """The size of a model, from which each component works out its memory."""

    rows: int
    features: int
    classes: int
    times: int  # features that are times
    categories: tuple[int, ...]  # of each nominal feature
    worded: bool  # some adviser reads words
    advised: bool
    entities: int = 0  # features that are entities
    objects: int = 0  # that it has seen, in or out of the window
    dimensions: tuple[int, ...] = ()  # of each vector feature

    @property
    def most_categories(self) -> int:
        return max(self.categories, default=0)
