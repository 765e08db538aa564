"""Input fields of a standalone model. They contain no rows of the training table."""

import numpy as np

from neurosim.core.formatting import format_number
from neurosim.data.dataset import Dataset
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder
from neurosim.data.reading.numbers import MISSING_TOKENS, parse_number
from neurosim.data.table import SECONDS_PER_DAY, format_date, format_time, normalize_name
from neurosim.exports.models.graph import CategoricalField, InputField, NumericField
from neurosim.inference.support import InputSupport, NumericSupport

OUT_OF_RANGE_WARNING = "is outside the training range; do not rely on this answer."
UNKNOWN_LABEL_WARNING = "is not a label that the network learned."


def build_input_field(support: InputSupport, dataset: Dataset, is_required: bool) -> InputField:
    codes = [
        code.text
        for code in dataset.missing_codes
        if normalize_name(code.column) == normalize_name(support.encoder.name)
    ]
    if not isinstance(support, NumericSupport):
        return _build_categorical_field(support.encoder, dataset, codes)
    column_encoder = support.encoder
    parsed_codes = (np.array(parse_number(code.strip())) for code in codes)
    values = tuple(
        value for candidates in parsed_codes for value in candidates[np.isfinite(candidates)][:1].tolist()
    )
    default_value, unit = _compute_default_value(column_encoder), dataset.table[column_encoder.name].unit
    return NumericField(
        column_encoder.name,
        column_encoder.is_date,
        default_value,
        (column_encoder.low, column_encoder.high),
        support.accepted_range,
        MISSING_TOKENS,
        values,
        is_required,
        unit,
        dataset.table[column_encoder.name].number_format,
    )


def _build_categorical_field(
    column_encoder: CategoricalEncoder, dataset: Dataset, codes: list[str]
) -> CategoricalField:
    missing_tokens = MISSING_TOKENS - set(
        map(normalize_name, dataset.table[column_encoder.name].labels)
    ) | set(map(normalize_name, codes))
    default_label = (
        column_encoder.labels[np.argmax(column_encoder.frequencies)] if column_encoder.labels else ""
    )
    return CategoricalField(column_encoder.name, column_encoder.labels, default_label, missing_tokens)


def _compute_default_value(column_encoder: NumericEncoder) -> float:
    """Return the imputation value, rounded unless that would leave the training range."""
    rounded = (
        column_encoder.fill_value // SECONDS_PER_DAY * SECONDS_PER_DAY
        if column_encoder.is_date
        else float(f"{column_encoder.fill_value:.6g}")
    )
    return rounded if column_encoder.low <= rounded <= column_encoder.high else column_encoder.fill_value


def format_training_domain(field: InputField) -> str:
    """Return the labels or the range seen in training, such as "29 to 77"."""
    if isinstance(field, CategoricalField):
        overflow_suffix = f" and {len(field.labels) - 6} more" if len(field.labels) > 6 else ""
        return ", ".join(field.labels[:6]) + overflow_suffix
    if field.number_format.is_time:
        return " to ".join(format_time(bound, field.number_format) for bound in field.training_range)
    low, high = (
        format_date(bound) if field.is_date else format_number(bound, 6) for bound in field.training_range
    )
    return f"{low} to {high} {field.unit}".rstrip()


def get_missing_warning(field: InputField) -> str:
    if isinstance(field, NumericField) and field.is_required:
        return "is blank, and there is no answer without it."
    return "is blank; a typical value was used."
