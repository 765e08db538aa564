"""Damaged, foreign, newer and inconsistent files each raise a specific error."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

from neurosim import api
from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.storage import checksum


def get_load_error(path):
    with pytest.raises(UserError) as exc_info:
        api.load(path)
    assert path.name in str(exc_info.value)
    return str(exc_info.value)


def modify_project_file(path, change):
    """Apply `change` to the HDF5 file at `path`, then rewrite its checksum."""
    with h5py.File(path, "r+") as file:
        change(file)
    run_to_completion(checksum.write_checksum(path))


def test_any_flipped_bit_is_reported(saved_path):
    content, rng = saved_path.read_bytes(), np.random.default_rng(0)
    # The header and HDF5's first structures are read before verification, so test them exhaustively.
    offsets = [*range(60), *range(512, 800), *rng.integers(len(content), size=300)]
    for offset in offsets:
        damaged = bytearray(content)
        damaged[offset] ^= 1 << rng.integers(8)
        saved_path.write_bytes(damaged)
        is_stated_length = 23 <= offset < 23 + len(str(len(content)))
        message = get_load_error(saved_path)
        assert "is damaged" in message or (is_stated_length and "cut short" in message), offset


def test_overwritten_and_added_bytes_are_reported(saved_path):
    content, rng = saved_path.read_bytes(), np.random.default_rng(1)
    for start in rng.integers(512, len(content) - 4096, size=40):
        saved_path.write_bytes(content[:start] + rng.bytes(4096) + content[start + 4096 :])
        assert "is damaged" in get_load_error(saved_path)
    saved_path.write_bytes(content + b"\0")
    assert "is damaged" in get_load_error(saved_path)


def test_truncation_at_any_length_is_reported(saved_path):
    content = saved_path.read_bytes()
    for length in [
        1,
        17,
        25,
        511,
        512,
        520,
        len(content) - 1,
        *np.random.default_rng(2).integers(1, len(content), 40),
    ]:
        saved_path.write_bytes(content[:length])
        assert "is cut short" in get_load_error(saved_path)
    saved_path.write_bytes(b"")
    assert "is empty" in get_load_error(saved_path)


def test_foreign_and_missing_files(tmp_path):
    path = tmp_path / "other.h5"
    assert "No such file" in get_load_error(path)
    with h5py.File(path, "w") as file:
        file["weights"] = np.ones(3)
    assert "from another program" in get_load_error(path)
    path.write_text("a,b\n1,2\n")
    assert "is not a neurosim project" in get_load_error(path)
    assert "Could not open" in get_load_error(tmp_path)


def test_newer_format_is_rejected(saved_path):
    modify_project_file(saved_path, lambda file: file.attrs.modify("neurosim_format", 99))
    assert "newer neurosim (format 99" in get_load_error(saved_path)


def test_external_edit_fails_checksum(saved_path):
    with h5py.File(saved_path, "r+") as file:
        file["runs/1/model/committee/layers/1/weights"][0, 0, 0] += 1
    assert "changed by another program" in get_load_error(saved_path)


def create_virtual_dataset(group, name, other_path):
    layout = h5py.VirtualLayout((344,), float)
    layout[:] = h5py.VirtualSource(other_path, "values", (344,))
    group.create_virtual_dataset(name, layout)


REPLACEMENTS = {
    "link to another": [
        lambda group, name, other_path: group.update({name: h5py.ExternalLink(other_path, "values")}),
        lambda group, name, other_path: group.update({name: h5py.SoftLink("/runs")}),
    ],
    "kept in another file": [
        create_virtual_dataset,
        lambda group, name, other_path: group.create_dataset(
            name, (344,), float, external=[(other_path, 0, 2752)]
        ),
        lambda group, name, other_path: group.create_dataset(name, data=np.zeros(344), compression="gzip"),
    ],
    "declares more data": [lambda group, name, other_path: group.create_dataset(name, (10**12,), float)],
    "does not hold": [lambda group, name, other_path: group.create_dataset(name, (344,), float)],
    "unknown type": [lambda group, name, other_path: group.create_dataset(name, data=["text"] * 344)],
    "nested without end": [lambda group, name, other_path: group.update({name: group})],
    "unknown kind": [lambda group, name, other_path: group.update({name: np.dtype(float)})],
    "cannot be read": [
        lambda group, name, other_path: group.update({name: np.bytes_("{")}),
        lambda group, name, other_path: group.update({name: np.bytes_("[" * 50_000)}),
    ],
}


@pytest.mark.parametrize(
    ("expected_message", "write_dataset"),
    [
        (expected_message, write_dataset)
        for expected_message, writers in REPLACEMENTS.items()
        for write_dataset in writers
    ],
)
def test_only_contiguous_internal_datasets_are_read(saved_path, tmp_path, expected_message, write_dataset):
    with h5py.File(other_path := str(tmp_path / "other.h5"), "w") as file:
        file["values"] = np.zeros(344)

    def replace_values(file):
        column = file["setup/dataset/table/columns/3"]
        del column["values"]
        write_dataset(column, "values", other_path)

    modify_project_file(saved_path, replace_values)
    assert expected_message in get_load_error(saved_path)


LAYER_PATH = "runs/1/model/committee/layers/1"


@pytest.mark.parametrize(
    ("hdf5_path", "change", "expected_message"),
    [
        (f"{LAYER_PATH}/weights", lambda a: a[:, 1:], "does not match its inputs"),
        (f"{LAYER_PATH}/weights", lambda a: a * np.nan, "not a finite number"),
        (f"{LAYER_PATH}/biases", lambda a: a[:, 1:], "do not fit"),
        ("runs/1/held_out/rows", lambda a: a + 1, "rows that do not exist"),
        ("runs/1/held_out/rows", lambda a: a - 1, "rows that do not exist"),
        ("runs/1/held_out/rows", lambda a: a * 1.0, "wrong type"),
        ("runs/1/held_out/results", lambda a: a[1:], "do not match its rows"),
        ("runs/1/held_out/guess", lambda a: a + 3, "baseline"),
        ("runs/1/split/assignment", lambda a: a[:, 1:], "does not match its table"),
        ("runs/1/history/training", lambda a: a[1:], "differ in length"),
        ("setup/dataset/table/columns/1/values", lambda a: a + 1, "do not suit its type"),
        ("setup/dataset/table/columns/3/values", lambda a: a[1:], "differ in length"),
    ],
)
def test_inconsistent_arrays_are_rejected(saved_path, hdf5_path, change, expected_message):
    def replace_array(file):
        file[hdf5_path] = change(file.pop(hdf5_path)[()])

    modify_project_file(saved_path, replace_array)
    assert expected_message in get_load_error(saved_path)


@pytest.mark.parametrize(
    ("hdf5_path", "changes", "expected_message"),
    [
        (LAYER_PATH, {"activation": "swish"}, '"swish" is unknown'),
        (LAYER_PATH, {"steepness": "1"}, "not of type float"),
        (LAYER_PATH, {"class": "Popen"}, "a Layer is missing"),
        (LAYER_PATH, {"extra": 1}, "unknown parts"),
        ("runs/1", {"ending": "bored"}, "is not one of"),
        ("runs/1/model/target", {"class": "Settings"}, "not one of ClassTarget | NumberTargets"),
        ("runs/1/model/target", {"interpreter_key": "oracle"}, '"oracle" is unknown'),
        ("setup/settings", {"members": 0}, "Ensemble size must be"),
        ("/", {"current_number": 7}, "wrongly numbered"),
    ],
)
def test_inconsistent_values_are_rejected(saved_path, hdf5_path, changes, expected_message):
    def update_fields(file):
        if isinstance(node := file[hdf5_path], h5py.Group):
            node.attrs["fields"] = np.bytes_(json.dumps(json.loads(node.attrs["fields"]) | changes))
        else:
            file[hdf5_path] = np.bytes_(json.dumps(json.loads(file.pop(hdf5_path)[()]) | changes))

    modify_project_file(saved_path, update_fields)
    assert expected_message in get_load_error(saved_path)


def test_model_with_missing_columns_is_rejected(project, tmp_path):
    other_experiment = api.prepare({"x": [1.0, 2.0] * 172, "y": ["a", "b"] * 172}, "y").experiment
    api.save(
        project.with_updated_run(replace(project.get_run(1), effective_experiment=other_experiment)),
        tmp_path / "mixed.h5",
    )
    assert "a column that its table lacks" in get_load_error(tmp_path / "mixed.h5")
