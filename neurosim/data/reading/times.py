"""Parsing of clock times and durations to seconds."""

import re
from math import nan

_COLON_TIME = re.compile(
    r"(?P<sign>-)?(?:(?P<days>\d{1,5}) days?,? )?(?P<first>\d{1,5}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d{1,9}))?(?:\s?(?P<meridiem>[AP])\.?M\.?)?",
    re.IGNORECASE,
)
_UNIT_DURATION = re.compile(
    r"(?:PT)?(?=\d)(?:(\d{1,5}) ?h(?:rs?|ours?)? ?)?(?:(\d{1,5}) ?m(?:ins?|inutes?)? ?)?"
    r"(?:(\d{1,5}(?:\.\d{1,9})?) ?s(?:ecs?|econds?)?)?",
    re.IGNORECASE,
)


def parse_time(text: str, minutes_first: bool = False) -> float:
    """Return `text`, such as 9:30 PM, 1:12:11 or 1h 30m, in seconds; NaN if it is invalid.

    Two fields are hours and minutes, unless they have a fraction or `minutes_first` is true.
    """
    if match := _UNIT_DURATION.fullmatch(text):
        return 3600 * float(match[1] or 0) + 60 * float(match[2] or 0) + float(match[3] or 0)
    if not (match := _COLON_TIME.fullmatch(text)):
        return nan
    first, second = int(match["first"]), int(match["second"])
    if match["meridiem"]:
        if first > 12:
            return nan
        first = first % 12 + 12 * (match["meridiem"].upper() == "P")
    if match["third"] or match["meridiem"] or not (minutes_first or match["fraction"]):
        whole_seconds = 3600 * first + 60 * second + int(match["third"] or 0)
    else:
        whole_seconds = 60 * first + second
    seconds = float(f"{86_400 * int(match['days'] or 0) + whole_seconds}.{match['fraction'] or 0}")
    # Python writes minus one hour as "-1 day, 23:00:00": the sign applies only to the days.
    if match["sign"] and match["days"]:
        return seconds - 2 * 86_400 * int(match["days"])
    return -seconds if match["sign"] else seconds


def is_time(text: str) -> bool:
    """Return whether `text` is a time, and not a number with one unit such as "12 m"."""
    if match := _UNIT_DURATION.fullmatch(text):
        return text.startswith("PT") or sum(map(bool, match.groups())) > 1
    return bool(_COLON_TIME.fullmatch(text))
