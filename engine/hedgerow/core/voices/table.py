"""Every adviser, under its name in `hedgerow.settings.ADVISERS`."""

from hedgerow.core.voices.network import Network
from hedgerow.core.voices.precedents import Precedents
from hedgerow.core.voices.scorecard import Scorecard

ADVISER_TYPES = {"scorecard": Scorecard, "precedents": Precedents, "network": Network}
