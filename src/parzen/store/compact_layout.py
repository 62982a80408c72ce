"""The keys of a compact model's summary in the model file. See `layout`."""

from parzen.compact.summary import Summary
from parzen.insight.profile import Histogram, Profile
from parzen.store.codecs import FLOATS, FLOATS_WITH_GAPS, INTEGER, NUMBER, TEXT, Many, Record

_HISTOGRAM = Record(Histogram, {"source": INTEGER, "cuts": FLOATS, "counts": FLOATS, "design_effect": NUMBER})
_PROFILE = Record(Profile, {"histograms": Many(_HISTOGRAM), "answers": FLOATS, "shares": FLOATS})


def summary(coordinates: Record) -> Record:
    return Record(
        Summary,
        {
            "prototypes": FLOATS_WITH_GAPS,
            "counts": FLOATS,
            "outcomes": FLOATS,
            "coordinates": coordinates,
            "relevance": FLOATS,
            "scores": FLOATS,
            "importances": FLOATS,
            "profile": _PROFILE,
            "n_rows": INTEGER,
            "digest": TEXT,
        },
    )
