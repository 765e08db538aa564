"""Column names from a row of group labels and the row of subheadings below it."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

# SurveyMonkey's subheadings for a question that has a single column.
_SURVEY_PLACEHOLDERS = frozenset({"Response", "Open-Ended Response"})


def has_survey_subheadings(texts: Sequence[str]) -> bool:
    return not texts[0] and not _SURVEY_PLACEHOLDERS.isdisjoint(texts)


def combine_header_rows(upper_texts: Sequence[str], lower_texts: Sequence[str]) -> list[str] | None:
    """Return names such as "Before weight", or None if no group label spans two subheadings.

    A group label is repeated over its columns, or is followed by empty cells.
    """
    pairs: list[tuple[str, str]] = []
    for upper, lower in zip_longest(upper_texts, lower_texts, fillvalue=""):
        continues_group = not upper and lower and pairs and pairs[-1][1]
        pairs.append((pairs[-1][0] if continues_group else upper, lower))
    has_group = any(
        left[0] == right[0] != "" and left[1] and right[1] and left[1] != right[1]
        for left, right in pairwise(pairs)
    )
    is_title = len(set(upper_texts) - {""}) == 1 and upper_texts[0]
    if is_title or not (has_group or has_survey_subheadings(lower_texts)):
        return None
    return [
        " ".join(f"{upper} {'' if lower == upper or lower in _SURVEY_PLACEHOLDERS else lower}".split())
        for upper, lower in pairs
    ]
