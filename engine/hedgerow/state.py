"""All of a model's arrays in one value, which is how Python hands them to the kernels."""

from typing import Any, NamedTuple

from hedgerow.layout import Forest, Journal, References, Window
from hedgerow.tree.workshop import Workshop


class State(NamedTuple):
    forest: Forest
    window: Window
    references: References
    journal: Journal
    workshop: Workshop

    @property
    def nbytes(self) -> int:
        """Leaves out the tables of logarithms, which all models share."""
        search, draft, *others = self.workshop
        lasting = (*self.forest[:-1], *self.window, *self.references, *self.journal)
        arrays: tuple[Any, ...] = (*lasting, *search[:-1], *draft, *others)
        return sum(array.nbytes for array in arrays)
