import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from neurosim.data.editing import build_dataset
from neurosim.data.encoding import fit_encoder
from neurosim.data.table import Column, ColumnType, Table


def make_number_table(values, name="x"):
    return Table((Column(name, ColumnType.NUMBER, np.array(values, dtype=float)),))


def fit_and_encode(table, row_indices=None, **options):
    row_indices = np.arange(table.row_count) if row_indices is None else row_indices
    return fit_encoder(table.columns, row_indices, **options).encode(table)


def test_standard_scaling_agrees_with_scikit_learn():
    values = np.random.default_rng(0).normal(50, 9, 40)
    expected = StandardScaler().fit(values[:30, None]).transform(values[:, None])
    assert fit_and_encode(make_number_table(values), np.arange(30), soft_clip=False) == pytest.approx(
        expected
    )


def test_range_scaling_maps_to_minus_one_and_one_and_does_nothing_else():
    features = fit_and_encode(make_number_table([0, 4, 5, 8, 80]), np.arange(4), scaling="range")
    assert features.ravel() == pytest.approx([-1, 0, 0.25, 1, 19])


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e200])
def test_encoding_is_scale_invariant(unit):
    values = np.random.default_rng(0).normal(3, 1, 30)
    assert fit_and_encode(make_number_table(values * unit)) == pytest.approx(
        fit_and_encode(make_number_table(values))
    )


def test_column_constant_up_to_rounding_encodes_to_zero():
    assert not fit_and_encode(make_number_table([0.3, 0.1 + 0.2, 0.3, 7]), np.arange(3)).any()


def test_median_imputation_and_finite_extreme_values():
    features = fit_and_encode(make_number_table([1, 2, 9, np.nan, 1e308]), np.arange(4))
    assert features[3] == features[1]
    assert np.isfinite(features.astype(np.float32)).all()


def test_categories_are_learned_from_training_rows_and_matched_by_text():
    training = build_dataset({"colour": ["red", "green", "blue", "red", "pink"]}).table
    encoder = fit_encoder(training.columns, np.arange(4))
    assert encoder.feature_names == ("colour = blue", "colour = green", "colour = red")
    new_table = Table(
        (Column("Colour ", ColumnType.CATEGORY, np.array([0, 1, -1], dtype=np.int32), ("RED", "pink")),)
    )
    assert encoder.encode(new_table).tolist() == [[0, 0, 1], [0.25, 0.25, 0.5], [0.25, 0.25, 0.5]]


def test_high_cardinality_column_has_one_feature():
    labels = tuple(f"town {i}" for i in range(3000))
    table = Table((Column("town", ColumnType.CATEGORY, np.arange(6000, dtype=np.int32) % 3000, labels),))
    assert fit_and_encode(table).shape == (6000, 1)


def test_daily_dates_get_periodic_weekly_features():
    table = Table((Column("day", ColumnType.DATE, 86400.0 * np.arange(19000, 19060)),))
    encoder = fit_encoder(table.columns, np.arange(60))
    assert encoder.feature_names == ("day", "day: sin of week", "day: cos of week")
    assert encoder.encode(table)[7:, 1:] == pytest.approx(encoder.encode(table)[:-7, 1:], abs=1e-9)


def test_soft_clip_can_preserve_training_range():
    table, row_indices = make_number_table([*range(30), 500, 600, 1e9]), np.arange(31)
    unclipped, clipped = (
        fit_and_encode(table, row_indices, soft_clip=False),
        fit_and_encode(table, row_indices, clips_only_outside_range=True),
    )
    assert clipped[:31] == pytest.approx(unclipped[:31])
    assert unclipped[30] < clipped[31] < unclipped[31]
    assert clipped[32] == pytest.approx(unclipped[30] + 10)
