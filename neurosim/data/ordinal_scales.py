"""Recognition of common ordinal scales, such as low, medium, high."""

from collections.abc import Sequence

from neurosim.data.table import normalize_name

# Each scale ascends from left to right. "/" separates labels of equal rank.
_SCALE_TEXTS = (
    "none/no, very low/vlow, low/lo, medium/med/mid/middle/moderate/normal/average, high/hi, "
    "very high/vhigh, critical/extreme/urgent",
    "none/absent/normal, mild/minor, moderate, severe/major, very severe/critical",
    "xxs, xs/extra small/tiny, s/small, m/medium/med, l/large/big, xl/extra large/huge, xxl",
    "very poor/very bad/terrible, poor/bad, fair, average/ok/neutral, good, very good, excellent",
    "strongly disagree, disagree, somewhat disagree/slightly disagree, "
    "neutral/undecided/neither agree nor disagree, somewhat agree/slightly agree, agree, strongly agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied, somewhat dissatisfied, "
    "neutral/neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, neutral, likely, very likely",
    "very negative, negative, neutral, positive, very positive",
    "never, rarely/seldom, occasionally, sometimes, often/frequently, usually/very often, always",
    "beginner/novice, intermediate, advanced, expert",
    "very easy, easy, medium/moderate, hard/difficult, very hard/very difficult",
    "cold, cool, mild, warm, hot",
    "bronze, silver, gold, platinum",
    "morning, afternoon, evening, night",
    "monday/mon, tuesday/tue/tues, wednesday/wed, thursday/thu/thur/thurs, friday/fri, saturday/sat, "
    "sunday/sun",
    "january/jan, february/feb, march/mar, april/apr, may, june/jun, july/jul, august/aug, "
    "september/sep/sept, october/oct, november/nov, december/dec",
)
_SCALES: list[dict[str, int]] = [
    {label: rank for rank, labels in enumerate(text.split(", ")) for label in labels.split("/")}
    for text in _SCALE_TEXTS
]
_MAX_LABEL_COUNT = 12
# Two abbreviations, such as M and S for marital status, are too little evidence.
_MIN_LENGTH_OF_PAIR = 3


def infer_label_order(labels: Sequence[str]) -> list[str] | None:
    """Return `labels` in ascending order if all have distinct ranks on one known scale, or else None."""
    if not 2 <= len(labels) <= _MAX_LABEL_COUNT:
        return None
    keys = {label: normalize_name(label.replace("_", " ").replace("-", " ")) for label in labels}
    if len(labels) == 2 and min(map(len, keys.values())) < _MIN_LENGTH_OF_PAIR:
        return None
    for scale in _SCALES:
        label_by_rank = {scale[key]: label for label, key in keys.items() if key in scale}
        if len(label_by_rank) == len(labels):
            return [label_by_rank[rank] for rank in sorted(label_by_rank)]
    return None
