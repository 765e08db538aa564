"""Write the current format's sample project, its expected predictions and schema.json.

Run as `python -m tests.storage.make_sample_project`. The sample of a released format must never be rewritten,
so an existing one is replaced only with --replace.
"""

import argparse
import json
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np

from neurosim import api
from neurosim.core.progress import run_to_completion
from neurosim.data import editing
from neurosim.data.recoding import Recoding
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.project.project import Project
from neurosim.project.scenario import Scenario
from neurosim.pruning import workflow
from neurosim.settings.pruning import PruningConfig
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef
from neurosim.simulator.edited_runs import build_edited_run
from neurosim.storage.codecs import _get_codec
from neurosim.storage.migrations import FORMAT_VERSION
from tests.storage.stored_results import collect_stored_results

STORAGE_TEST_DIRECTORY = Path(__file__).parent
ROW_COUNT = 60
FAST_SETTINGS = {"hidden": (3,), "members": 2, "epochs": 40, "check_every": 20, "folds": 2}


def describe_schema(root):
    """Return the stored type of every field of every dataclass reachable from `root`."""
    schema, pending = {}, [root]
    while pending:
        annotation = pending.pop()
        pending += get_args(annotation)
        if is_dataclass(annotation) and (record := _get_codec(annotation)).tag not in schema:
            schema[record.tag] = {name: str(codec) for name, codec in record.codecs.items()}
            pending += get_type_hints(annotation).values()
    return schema


def make_dataset(seed):
    """Return numeric, categorical and date inputs with missing values, and three target columns."""
    rng = np.random.default_rng(seed)
    size, load = rng.uniform(0, 4, (2, ROW_COUNT)).round(2)
    color = rng.choice(["red", "grün", "蓝"], ROW_COUNT)
    columns = {
        "size": np.where(np.arange(ROW_COUNT) == 5, -200, size),
        "load (km/h)": np.where(np.arange(ROW_COUNT) == 7, np.nan, load),
        "colour": color.tolist(),
        "day": [str(np.datetime64("2020-01-01") + np.timedelta64(day, "D")) for day in range(ROW_COUNT)],
        "grade": np.array(["low", "mid", "high"])[np.digitize(size + load, [3, 5])].tolist(),
        "cost": (1 + size * load + (color == "red")).round(2),
        "time": (2 + np.sin(size) + load).round(2),
    }
    return editing.with_missing_code(api.read(columns), ["size"], "-200")


def make_series():
    rng = np.random.default_rng(2)
    heat = rng.normal(size=ROW_COUNT + 1).round(2)
    sales = 10 + 2 * np.sin(np.arange(ROW_COUNT)) + 3 * heat[:-1] + rng.normal(0, 0.1, ROW_COUNT)
    months = np.datetime64("2015-01") + np.arange(ROW_COUNT).astype("timedelta64[M]")
    return {"month": [f"{month}-01" for month in months], "heat": heat[1:], "sales": sales.round(2)}


def make_shops():
    rng, steps = np.random.default_rng(3), np.arange(36).repeat(2)
    promotion = rng.integers(0, 2, 72)
    sales = np.tile([50, 80], 36) + 10 * np.sin(np.pi * steps / 6) + 20 * promotion + rng.normal(size=72)
    columns = {"year": 2020 + steps // 12, "month": 1 + steps % 12, "shop": ["north", "south"] * 36}
    return columns | {"promotion": promotion, "sales": sales.round(2)}


def with_results(project, **results):
    return project.with_updated_run(replace(project.get_run(), **results))


def build_sample_project():
    data = editing.with_excluded_rows(make_dataset(0), [3])
    project = api.prepare(data, "grade", ignore=["cost", "time"], **FAST_SETTINGS)
    for interpreter in ("fuzzy", "sign", "order", "pairwise"):
        project = api.train(project, interpreter=interpreter, test="holdout", members=1)
    recoded = (Recoding("size", "ranges", ranges=2),)
    project = api.train(
        project, interpreter="wta", test="kfold", members=2, recodings=recoded, weight_limit=0.3
    )
    project = api.analyze(project)
    project = with_results(
        project, importance=run_to_completion(compute_permutation_importance(project.get_run()))
    )

    base_settings = {"recodings": (), "weight_limit": None, "members": 1}
    project = api.train(
        project, ["cost", "time"], ignore=["grade"], test="none", log_target=True, **base_settings
    )
    project = api.train(project, "cost", ignore=["time"], test_file=make_dataset(1), log_target=False)
    project = api.analyze(api.tune(project, test="holdout", smallest=1, largest=2, selection="validation"))
    pruning_result = run_to_completion(workflow.prune_run(project.get_run(), PruningConfig()))
    project = with_results(project, pruning_result=pruning_result)
    project = project.with_run(
        run_to_completion(workflow.build_pruned_run(project.get_run(), pruning_result))
    )

    network = EditableNetwork.from_run(project.get_run(1)).with_removed(ParameterRef(0, 0, 0, 0), True)
    project = project.with_run(build_edited_run(project.get_run(1), network))

    steps = {"derive": "power = [size] * [load (km/h)]", "where": "[time] > 2"}
    steps |= {"merge": {"colour": {"grün": "red"}}, "order": {"colour": ["蓝", "red"]}}
    prepared = api.train(data, "cost", ignore=["time"], **steps, **FAST_SETTINGS)
    project = project.with_run(prepared.get_run())

    towns = {"town": [f"town {row % 55}" for row in range(220)], "kind": ["a", "b", "b", "b", "b"] * 44}
    decision = api.train(towns, "kind", costs={("a", "b"): 7}, capacity=50, **FAST_SETTINGS)
    project = project.with_run(decision.get_run())

    forecast = api.train(make_series(), "sales", inputs=["heat"], lags=3, **FAST_SETTINGS)
    shops = api.train(make_shops(), "sales", lags=2, **FAST_SETTINGS)
    project = project.with_run(forecast.get_run()).with_run(shops.get_run())
    project = project.with_scenario(Scenario("Warm day", (("heat", "30"),)))
    project = api.configure_report(project, title="A title", notes="A note", sections=["summary", "test"])
    return replace(project, notes="A sample\nIt uses every feature.")


def collect_predictions(project):
    """Return each run's raw predictions and first predicted column, keyed by run number."""
    predictions_by_run = {}
    for run in project.runs:
        if run.series is None:
            predicted = api.predict(project, run.requested_experiment.dataset, run=run.number)
        else:
            predicted = api.forecast(project, 6, run=run.number)
        first_column = predicted.added_columns[0]
        column_values = (
            [first_column.format_cell(row) for row in range(6)]
            if first_column.is_labeled
            else first_column.values[:6].tolist()
        )
        predictions_by_run[str(run.number)] = {
            "results": predicted.values[:6].ravel().tolist(),
            "answers": column_values,
        }
    return predictions_by_run


def write_json(value, path):
    path.write_text(json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    path = STORAGE_TEST_DIRECTORY / "samples" / f"format-{FORMAT_VERSION}.h5"
    if not parser.parse_args().replace and path.exists():
        parser.error(f"{path.name} exists. Add a migration, or --replace it if it was never released.")
    path.parent.mkdir(exist_ok=True)
    project = build_sample_project()
    api.save(project, path)
    write_json(collect_predictions(project), path.with_suffix(".json"))
    write_json(collect_stored_results(project), path.with_name(f"{path.stem}-results.json"))
    write_json(
        {"format": FORMAT_VERSION, "classes": describe_schema(Project)},
        STORAGE_TEST_DIRECTORY / "schema.json",
    )


if __name__ == "__main__":
    main()
