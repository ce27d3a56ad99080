"""Every derived feature: its traits, under the derivation that works it out."""

from hedgerow.core.features.suggestions import Suggestions
from hedgerow.core.features.time_parts import MONTHS, WEEKDAYS, TimeParts
from hedgerow.core.features.track_records import TrackRecords
from hedgerow.traits import Traits

DERIVATIONS = {
    "time_parts": (
        TimeParts,
        Traits("hour", "hour of {source}", "time", informs=True),
        Traits("weekday", "weekday of {source}", "time", categories=WEEKDAYS, informs=True),
        Traits("month", "month of {source}", "time", categories=MONTHS, informs=True),
    ),
    "track_records": (
        TrackRecords,
        Traits("record", "{source}'s share of {label}", "nominal", for_class=True, from_past=True),
    ),
    "suggestions": (
        Suggestions,
        Traits(
            "suggestion", "text suggests {label}", for_class=True, from_past=True, both_classes=True
        ),
    ),
}
TRAITS = tuple(traits for _, *its in DERIVATIONS.values() for traits in its)
