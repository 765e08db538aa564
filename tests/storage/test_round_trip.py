"""Saving and loading preserves every value and every shared reference."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace

import h5py
import numpy as np
import pytest

from neurosim import api
from neurosim.data.table import Table
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.storage.codecs import to_tree
from neurosim.storage.stored_names import register_names


def assert_same(before, after):
    if is_dataclass(before):
        assert type(after) is type(before)
        for field in fields(before):
            assert_same(getattr(before, field.name), getattr(after, field.name))
    elif isinstance(before, tuple):
        assert isinstance(after, tuple)
        for pair in zip(before, after, strict=True):
            assert_same(*pair)
    elif isinstance(before, np.ndarray):
        np.testing.assert_array_equal(after, before, strict=True)
    else:
        assert after == before or (before != before and after != after)


def save_and_load(project, path):
    api.save(project, path)
    return api.load(path)


def test_fields_and_predictions_round_trip(project, saved_path):
    loaded = api.load(saved_path)
    assert_same(project, loaded)
    for number in (1, 2):
        assert api.results(loaded, number) == api.results(project, number)
        predictions = [api.predict(p, project.dataset, run=number).table for p in (project, loaded)]
        assert_same(*predictions)


def test_search_result_round_trips(project, tmp_path):
    tuned = api.tune(project, smallest=1, largest=2, test="holdout", selection="validation")
    loaded = save_and_load(tuned, tmp_path / "tuned.h5")
    assert_same(tuned, loaded)
    assert loaded.current_run.model is loaded.last_search.best.model


def test_shared_objects_are_stored_once_and_stay_shared(project, tmp_path):
    table = project.dataset.table
    edited = replace(table.columns[2], values=table.columns[2].values[::-1])
    columns = (*table.columns[:2], edited, *table.columns[3:])
    project = project.with_dataset(replace(project.dataset, table=Table(columns)))
    loaded = save_and_load(project, tmp_path / "one.h5")
    assert_same(project, loaded)
    run = loaded.current_run
    assert run.requested_experiment is run.effective_experiment
    pairs = zip(loaded.dataset.table.columns, run.requested_experiment.dataset.table.columns, strict=True)
    assert [current_column is run_column for current_column, run_column in pairs] == [
        index != 2 for index in range(len(columns))
    ]

    for _ in range(10):
        project = project.with_run(project.current_run)
    api.save(project, tmp_path / "eleven.h5")
    assert (tmp_path / "eleven.h5").stat().st_size < (tmp_path / "one.h5").stat().st_size + 10 * 2000


def test_arbitrary_text_round_trips_and_is_never_an_hdf5_name(project, tmp_path):
    texts = ("km/h", "a\0b\0", "..", "<b>&{x}", "温度 🌡", "bad \udce9 byte", '"\n', "x" * 100_000)
    columns = project.dataset.table.columns
    renamed = [replace(column, name=text) for column, text in zip(columns, texts, strict=False)]
    dataset = replace(project.dataset, table=Table((*renamed, *columns[len(renamed) :])), sheets=texts)
    unusual_project = Project(Experiment(dataset), notes="".join(texts))
    assert_same(unusual_project, save_and_load(unusual_project, tmp_path / "odd.h5"))
    names = []
    with h5py.File(tmp_path / "odd.h5") as file:
        file.visit_links(names.append)
    assert all(name.replace("/", "").replace("_", "").isalnum() and name.isascii() for name in names)


def test_documented_paths_are_readable_with_h5py(project, saved_path):
    with h5py.File(saved_path) as file:
        assert file.attrs["neurosim_format"] == 2
        column = file["setup/dataset/table/columns/3"]
        assert json.loads(column.attrs["fields"])["name"] == project.dataset.table.names[2]
        np.testing.assert_array_equal(column["values"], project.dataset.table.columns[2].values)
        run, stored = project.get_run(1), file["runs/1"]
        assert json.loads(stored["setup/settings"][()])["hidden"] == [3]
        weights = run.model.ensemble.layers[0].weights
        np.testing.assert_array_equal(stored["model/committee/layers/1/weights"], weights)
        np.testing.assert_array_equal(stored["history/validation"], run.history.validation_losses)
        np.testing.assert_array_equal(stored["split/assignment"], run.split.assignment)
        np.testing.assert_array_equal(stored["held_out/results"], run.out_of_fold.predictions)


def test_non_latin_paths(project, tmp_path):
    directory = tmp_path / "Данные 数据"
    directory.mkdir()
    assert_same(project, save_and_load(project, directory / "έργο 🐧.h5"))
    assert [path.name for path in directory.iterdir()] == ["έργο 🐧.h5"]


def test_unsupported_field_type_raises_type_error():
    @dataclass
    class Loose:
        anything: object

    with pytest.raises(TypeError, match="not registered"):
        to_tree(Loose(1), Loose)
    with pytest.raises(TypeError, match="anything"):
        register_names(Loose, "Loose")
    register_names(Loose, "Loose", anything="anything")
    with pytest.raises(TypeError, match=r"object.* cannot be stored"):
        to_tree(Loose(1), Loose)
