"""Migration of a format-1 tree to format 2."""

from collections.abc import Iterator
from copy import deepcopy

from neurosim.storage.codecs import TAG, Tree
from neurosim.storage.errors import require_valid

# Stored class name -> stored field name -> the value that gives a format-1 record its format-1 behaviour.
_ADDED_FIELDS: dict[str, dict[str, Tree]] = {
    "ClassTarget": {
        "calibration": {TAG: "Calibration", "weights": [0.5, 0.5, 1e-3], "biases": [], "row_count": 0}
    },
    "Project": {
        "report": {TAG: "ReportOptions", "title": "", "notes": "", "omitted_sections": []},
        "scenarios": [],
        "lesson": "",
    },
    "Search": {"inner_folds": None},
    "Tuning": {"metric": None},
    "Importance": {"metric": None},
    "Design": {"residual_scale": None},
    "NumberInput": {"bin_edges": []},
    "Settings": {
        "bins": None,
        "costs": [],
        "positive_class": None,
        "decision_threshold": None,
        "capacity": None,
        "capacity_batch_size": None,
        "horizon": None,
        "series_column": None,
        "known_input": None,
        "aggregate": None,
        "period": None,
        "absent": None,
        "score": None,
        "breakdown_column": None,
        "same_entities": False,
        "test_order": "auto",
        "deselected_inputs": [],
    },
    "ReadOptions": {"convert_to_utc": True, "keep_codes": False},
    "Run": {"edit_provenance": None, "validation_rows": None},
    "Column": {"number_format": "plain", "is_ordered": False},
    "Dataset": {
        "inferred_code_columns": [],
        "confirmed_inputs": [],
        "steps": [],
        "original_columns": [],
        "filtered_rows": [],
    },
    "Setup": {"scale_column": None},
    "NumberTargets": {"non_negative_names": [], "scale_column": None},
    "Spacing": {"slots": [], "business_day": 0},
}


def migrate_format_1(tree: Tree) -> Tree:
    """Update `tree` in place, so that shared records stay shared, and return it."""
    for record in list(_iter_records(tree, set())):
        for name, value in _ADDED_FIELDS.get(record[TAG], {}).items():
            record.setdefault(name, deepcopy(value))
        if record[TAG] == "SeriesFit":
            _migrate_series_fit(record)
    return tree


def _migrate_series_fit(record: dict[str, Tree]) -> None:
    """Express a format-1 forecast as one series whose corrected autoregression has all the weight."""
    lag_spec = record.pop("design", None)
    features = lag_spec.get("others") if isinstance(lag_spec, dict) else None
    is_valid = isinstance(features, list) and all(isinstance(feature, dict) for feature in features)
    require_valid(is_valid, "a forecast has no past values")
    layout = {
        TAG: "SeriesLayout",
        "target": lag_spec.get("target"),
        "time_column": record.pop("time_column", None),
        "spacing": record.pop("spacing", None),
        "past_inputs": [feature.get("name") for feature in lag_spec["others"]],
        "known_inputs": [],
        "time_parts": [],
        "series_columns": [],
        "period": None,
        "is_summed": False,
        "is_absent_zero": False,
    }
    model = {
        TAG: "SeriesModel",
        "label": "",
        "lag_spec": lag_spec,
        "smoothing": None,
        "effects": {TAG: "InputEffects", "inputs": [], "is_multiplicative": False},
        "network_weight": 1.0,
        "interval_scale": 1.0,
        "is_non_negative": False,
        "backtest_errors": record.pop("backtest", None),
    }
    record.update(layout=layout, models=[model], rolling_origin=None)


def _iter_records(node: Tree, visited_ids: set[int]) -> Iterator[dict[str, Tree]]:
    """Yield each stored dataclass in `node` once, children first."""
    if not isinstance(node, dict | list) or id(node) in visited_ids:
        return
    visited_ids.add(id(node))
    for child in node.values() if isinstance(node, dict) else node:
        yield from _iter_records(child, visited_ids)
    if isinstance(node, dict) and isinstance(node.get(TAG), str):
        yield node
