"""The behaviour that follows from the options of a `SettingSpec`."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from neurosim import api
from neurosim.data.recoding import Recoding
from neurosim.data.table import Table
from neurosim.project.changes import describe_changes, find_live_setting_changes
from neurosim.settings.context import FitContext
from neurosim.settings.settings import PRESETS, Settings
from neurosim.settings.spec import Artifact, ValidatedSettings, define_setting, get_setting_specs

SPECS = get_setting_specs(Settings)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "table.csv"
    values = np.random.default_rng(0).uniform(1, 2, (40, 4))
    np.savetxt(path, values, fmt="%.4f", delimiter=",", header="a,b,c,y", comments="")
    return api.prepare(path, "y")


@dataclass(frozen=True)
class ExtendedSettings(ValidatedSettings):
    columns: tuple[str, ...] = define_setting(
        (), "Columns", "", str, "data", is_sequence=True, is_column_name=True, invalidates=Artifact.SPLIT
    )
    cost: float = define_setting(1.0, "Cost", "", float, "test", invalidates=Artifact.NONE)


def test_new_declarations_need_no_other_registration(project):
    settings, specs = ExtendedSettings(("a", "missing"), 2.0), get_setting_specs(ExtendedSettings)
    assert ExtendedSettings().find_invalidated_artifacts(settings) == Artifact.SPLIT
    assert list(settings.get_column_specs()) == ["a", "missing"]
    assert specs["columns"].restrict_to_table(settings.columns, project.dataset.table) == ("a",)
    assert specs["cost"].is_live(project.experiment, project.experiment)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Artifact.NONE),
        ({"threshold": 0.5}, Artifact.NONE),
        ({"seed": 1, "hidden": (3,)}, Artifact.MODEL),
        ({"log_target": True}, Artifact.MODEL | Artifact.SAMPLE),
        ({"folds": 3}, ~Artifact.ENCODER),
        ({"scaling": "range"}, ~Artifact.SPLIT),
        ({"group_column": "a"}, ~Artifact.NONE),
    ],
)
def test_changes_invalidate_the_declared_artifacts(changes, expected):
    assert Settings().find_invalidated_artifacts(Settings(**changes)) == expected


def test_cached_encoder_is_kept_unless_invalidated(project):
    encoder = project.experiment.sample_encoder
    assert project.with_settings(seed=1).experiment.sample_encoder is encoder
    assert project.with_settings(weight_column="a", bins=0).experiment.feature_count == 2


def test_tolerance_is_live_unless_it_is_in_the_loss(project):
    new = project.with_settings(tolerance=0.1, seed=1).experiment
    assert find_live_setting_changes(project.experiment, new) == {"tolerance": 0.1}
    trained = project.with_settings(measure="tolerance")
    changes = describe_changes(trained.experiment, trained.with_settings(tolerance=0.1).experiment)
    assert changes == ("Tolerance changed from 0 to 0.1.",)


def test_automatic_values_depend_on_the_fit_and_explicit_values_do_not(project):
    linear = project.with_settings(hidden=())
    assert linear.experiment.resolve_setting("weight_decay") == 1 / 40
    assert linear.experiment.resolve_setting("weight_decay", FitContext(10)) == 1 / 10
    assert linear.with_settings(weight_decay=0).experiment.resolve_setting("weight_decay") == 0
    assert linear.experiment.resolve_setting("test") == "kfold"


@pytest.mark.parametrize(
    ("name", "inapplicable", "applicable"),
    [
        ("momentum", {}, {"optimizer": "gradient"}),
        ("batch_size", {"optimizer": "lbfgs"}, {}),
        ("folds", {"test": "holdout"}, {}),
        ("test_share", {}, {"test": "repeated"}),
    ],
)
def test_applicability_follows_other_settings(project, name, inapplicable, applicable):
    assert not SPECS[name].applies_when(project.with_settings(**inapplicable).experiment)
    assert SPECS[name].applies_when(project.with_settings(**applicable).experiment)


def test_references_to_a_removed_column_are_reset(project):
    recodings = (Recoding("a", "ranges"), Recoding("b", "ranges"))
    edited = project.with_settings(group_column="a", weight_column="c", recodings=recodings)
    dataset = project.dataset
    reduced = replace(dataset, table=Table(dataset.table.columns[1:]), roles=dataset.roles[1:])
    assert edited.with_dataset(reduced).settings == Settings(weight_column="c", recodings=recodings[1:])


def test_presets_inherit_no_values_from_each_other():
    for preset in PRESETS.values():
        settings = preset.apply_to(Settings(seed=3))
        assert [other for other in PRESETS.values() if other.matches(settings)] == [preset]
        assert PRESETS["recommended"].apply_to(settings) == Settings(seed=3)
