"""Detection of the notation of a numeric column: times, magnitude suffixes or a unit."""

import re
from collections import Counter
from collections.abc import Sequence
from math import isfinite

from neurosim.data.reading.numbers import (
    MAGNITUDE_PATTERN,
    MISSING_TOKENS,
    is_abbreviated_number,
)
from neurosim.data.reading.times import is_time, parse_time
from neurosim.data.table import NumberFormat

_SAMPLE_SIZE = 300
_UNIT = re.compile(r"[-−]?[0-9][0-9.,]*+\s?([^\d\s.,:/+-]\S{0,11})")
_MINUTES_NAME = re.compile(r"(?i)(?:^|[\W_])(?:mm?[:_]ss|min[:_]sec|pace|lap)(?:$|[\W_])")
_KELVIN_NAME = re.compile(r"(?i)temp|kelvin|^t$")
_UNPADDED_HOUR = re.compile(r"[1-9]:\d\d:\d\d(?:[.,]\d+)?")
_DIGIT_CHARACTERS = "0123456789+-., "

NUMBER_FORMAT_DESCRIPTIONS = {
    NumberFormat.ABBREVIATED: "numbers, with K for thousands, M for millions and B for billions",
    NumberFormat.HOURS_MINUTES: "hours and minutes; errors and plots are in seconds",
    NumberFormat.HOURS_MINUTES_SECONDS: "hours, minutes and seconds; errors and plots are in seconds",
    NumberFormat.MINUTES_SECONDS: "minutes and seconds; errors and plots are in seconds",
}


def sample_texts(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: len(texts) // _SAMPLE_SIZE + 1]


def detect_unit(texts: Sequence[str]) -> str:
    """Return the unit suffix shared by nearly all of at least five `texts`, as in "12 kg", or ""."""
    units = Counter(match[1] for match in map(_UNIT.fullmatch, texts) if match)
    unit, unit_count = max(units.items(), key=lambda item: item[1], default=("", 0))
    return unit if unit_count >= max(5, 0.8 * len(texts)) else ""


def _detect_time_format(name: str, times: Sequence[str]) -> NumberFormat:
    short_times = [text for text in times if text.count(":") == 1]
    long_times = [text for text in times if text.count(":") == 2]
    if any(text[-1] in "Mm." for text in short_times) or not short_times:
        return NumberFormat.HOURS_MINUTES if short_times else NumberFormat.HOURS_MINUTES_SECONDS
    has_fractions = any(parse_time(text) == parse_time(text, True) > 0 for text in short_times)
    # Race results omit a zero hour, so 51:59 next to 1:12:11 is minutes and seconds.
    omits_zero_hour = bool(long_times) and all(map(_UNPADDED_HOUR.fullmatch, long_times))
    if has_fractions or omits_zero_hour or _MINUTES_NAME.search(name):
        return NumberFormat.MINUTES_SECONDS
    return NumberFormat.HOURS_MINUTES_SECONDS if long_times else NumberFormat.HOURS_MINUTES


def _has_magnitude_suffixes(name: str, texts: Sequence[str]) -> bool:
    """Return whether the suffixes of `texts` are multipliers, and not units (2 m) or codes (12B, 3M)."""
    matches = [
        match
        for match in map(MAGNITUDE_PATTERN.fullmatch, texts)
        if match and is_abbreviated_number(match[0])
    ]
    suffixes = {match["suffix"] for match in matches}
    if any(f"{match['head']}{match['tail'] or ''}".strip(_DIGIT_CHARACTERS + "()") for match in matches):
        return True  # a currency symbol
    if suffixes <= {"K", "k"}:
        return bool(suffixes) and not _KELVIN_NAME.search(name) and not any(" " in m[0] for m in matches)
    has_fractions = any(re.search(r"[.,]", match["head"]) for match in matches)
    return bool(suffixes & {"K", "k"}) or (has_fractions and len(set(map(str.upper, suffixes))) > 1)


def detect_number_format(name: str, texts: Sequence[str]) -> NumberFormat:
    """Return the notation of column `name`, whose distinct text cells are `texts`."""
    sample = [text for text in sample_texts(texts) if text.casefold() not in MISSING_TOKENS]
    times = [text for text in sample if isfinite(parse_time(text))]
    if any(map(is_time, times)) and len(times) >= 0.75 * len(sample):
        return _detect_time_format(name, times)
    if sum(map(is_abbreviated_number, sample)) <= 0.75 * len(sample):
        return NumberFormat.PLAIN
    candidates = [text for text in texts if not text[-1].isdigit() and text[-1] != "%"]
    has_suffixes = _has_magnitude_suffixes(name, sample_texts(candidates))
    return NumberFormat.ABBREVIATED if has_suffixes else NumberFormat.PLAIN
