"""Files of every released format must load and give the same predictions."""

import json
from dataclasses import fields, is_dataclass, replace

import pytest

from neurosim import api
from neurosim.core.errors import UserError
from neurosim.project.project import Project
from neurosim.storage import migrations
from neurosim.storage.migrations import FORMAT_VERSION
from neurosim.storage.stored_names import get_stored_names
from tests.storage.make_sample_project import STORAGE_TEST_DIRECTORY, collect_predictions, describe_schema
from tests.storage.stored_results import collect_stored_results


def load_sample_project(version=FORMAT_VERSION):
    return api.load(STORAGE_TEST_DIRECTORY / "samples" / f"format-{version}.h5")


def read_json(*parts):
    return json.loads(STORAGE_TEST_DIRECTORY.joinpath(*parts).read_text(encoding="utf-8"))


def test_the_stored_schema_is_unchanged():
    failure_message = 'Saved projects need a migration: see "Changing the format" in docs/project-format.md.'
    assert {"format": FORMAT_VERSION, "classes": describe_schema(Project)} == read_json("schema.json"), (
        failure_message
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_sample_of_every_format_reproduces_predictions(version):
    actual, expected = (
        collect_predictions(load_sample_project(version)),
        read_json("samples", f"format-{version}.json"),
    )
    assert actual.keys() == expected.keys()
    for run, parts in expected.items():
        for name, values in parts.items():
            expected_values = (
                values if isinstance(values[0], str) else pytest.approx(values, 1e-5, 1e-6, nan_ok=True)
            )
            assert actual[run][name] == expected_values, (run, name)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_sample_of_every_format_keeps_its_stored_results(version):
    actual = collect_stored_results(load_sample_project(version))
    expected = read_json("samples", f"format-{version}-results.json")
    for path, value in expected.items():
        is_numeric = isinstance(value, float | list)
        assert actual[path] == (pytest.approx(value, 1e-6, 1e-9, nan_ok=True) if is_numeric else value), path


def collect_class_names(value):
    if is_dataclass(value):
        return {get_stored_names(type(value)).class_name}.union(
            *(collect_class_names(getattr(value, f.name)) for f in fields(value))
        )
    return set().union(*map(collect_class_names, value)) if isinstance(value, tuple) else set()


def test_newest_sample_contains_every_stored_class():
    assert collect_class_names(load_sample_project()) == set(describe_schema(Project))


def test_migrations_run_in_order_from_file_version(monkeypatch):
    monkeypatch.setattr(
        migrations, "MIGRATIONS", (lambda tree: [*tree, "1 to 2"], lambda tree: [*tree, "2 to 3"])
    )
    assert [migrations.migrate_tree([], version) for version in (1, 2, 3)] == [
        ["1 to 2", "2 to 3"],
        ["2 to 3"],
        [],
    ]


@pytest.mark.parametrize(
    ("path", "change", "expected_message"),
    [
        ("lipschitz.sample.steepest_pairs.rows", lambda rows: rows + 1000, "rows that do not exist"),
        ("lipschitz.radii.values", lambda values: values[1:], "radii do not match"),
        ("lipschitz.network.layer_norms", lambda norms: norms[:, 1:], "does not match its network"),
        ("importance.error_increases", lambda added: added[:, 1:], "importances do not match"),
        (
            "pruning_result.candidates",
            lambda candidates: (replace(candidates[0], feature_indices=candidates[0].feature_indices + 99),),
            "does not fit",
        ),
        ("series.models", lambda models: (replace(models[0], network_weight=2.0),), "out of range"),
        ("series.layout.target", lambda _: "absent", "column that its table lacks"),
    ],
)
def test_inconsistent_results_are_rejected(tmp_path, path, change, expected_message):
    def replace_nested(value, name, *rest):
        child = getattr(value, name)
        return replace(value, **{name: replace_nested(child, *rest) if rest else change(child)})

    project, names = load_sample_project(), path.split(".")
    run = next(run for run in project.runs if getattr(run, names[0]) is not None)
    api.save(project.with_updated_run(replace_nested(run, *names)), tmp_path / "odd.h5")
    with pytest.raises(UserError, match=expected_message):
        api.load(tmp_path / "odd.h5")
