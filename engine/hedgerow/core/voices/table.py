"""Every adviser, under its name in `hedgerow.settings.ADVISERS`."""

from hedgerow.core.voices.network import Network
from hedgerow.core.voices.precedents import Precedents
from hedgerow.core.voices.scorecard import Scorecard
from hedgerow.core.voices.vectors import ClassMeans, Neighbours
from hedgerow.settings import Settings

ADVISER_TYPES = {"scorecard": Scorecard, "precedents": Precedents, "network": Network}
VECTOR_ADVISERS = {"class_means": ClassMeans, "neighbours": Neighbours}
ADVISER_TYPES |= VECTOR_ADVISERS


def advisers_for(settings: Settings, has_vectors: bool) -> tuple[str, ...]:
    """A model with any advisers also has those for vectors, if it declares a vector."""
    chosen = settings.consulted
    return (*chosen, *VECTOR_ADVISERS) if chosen and has_vectors else chosen
