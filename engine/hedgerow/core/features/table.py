"""Every derived feature: its traits, under the derivation that works it out."""

from functools import partial

from hedgerow.core.features.history import History
from hedgerow.core.features.suggestions import Suggestions
from hedgerow.core.features.time_parts import MONTHS, WEEKDAYS, TimeParts
from hedgerow.core.features.track_records import TrackRecords
from hedgerow.traits import Traits

_past = partial(Traits, source="entity", informs=True, from_past=True)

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
    "history": (
        History,
        _past("hour_count", "{source}'s count in the last hour"),
        _past("day_count", "{source}'s count in the last day"),
        _past("month_count", "{source}'s count in the last month"),
        _past(
            "since",
            "hours since the {source}'s last",
            phrase="the {source}'s last was {} hours ago",
        ),
        _past("usual", "{source}'s usual {label}", for_number=True),
        _past(
            "ratio",
            "{label} over the {source}'s usual",
            for_number=True,
            phrase="{label} is {} times the {source}'s usual",
        ),
        _past(
            "lately",
            "{source}'s last day's {label} over the usual",
            for_number=True,
            phrase="the {source}'s {label} in the last day is {} times the usual",
        ),
        _past("recent_share", "{source}'s share of {label} in the last days", for_class=True),
        _past("share", "{source}'s share of {label} in the last weeks", for_class=True),
    ),
}
TRAITS = tuple(traits for _, *its in DERIVATIONS.values() for traits in its)
