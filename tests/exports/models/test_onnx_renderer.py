"""Tests of the exported ONNX model, executed with onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import neurosim
from tests.exports import cases


def assert_onnx_predictions_match(project, output_directory, rows):
    expected = cases.compute_reference_predictions(project, rows, output_directory)
    path = cases.export_project(project, output_directory / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    # onnxruntime 1.18 to 1.21 needs unique node names.
    node_names = [node.name for node in onnx.load(path).graph.node]
    assert all(node_names) and len(set(node_names)) == len(node_names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    # Feed parsed numbers, with missing-value codes intact, and labels as raw strings.
    parsed = neurosim.read(output_directory / "rows.csv").table
    feeds = {
        tensor.name: np.array([row[tensor.name] for row in rows], dtype=object)
        if tensor.type == "tensor(string)"
        else parsed[tensor.name].values
        for tensor in session.get_inputs()
    }
    names = [tensor.name for tensor in session.get_outputs()]
    cases.assert_predictions_match(dict(zip(names, session.run(None, feeds), strict=True)), expected)
    return session


@pytest.mark.parametrize("case", cases.CASES)
def test_predictions_match_reference(case, tmp_path):
    assert_onnx_predictions_match(cases.train_case(case), tmp_path, cases.make_input_rows())


@pytest.mark.parametrize("case", cases.TIED_PRE_ACTIVATIONS)
def test_tie_breaking_matches_reference(case, tmp_path):
    assert_onnx_predictions_match(cases.make_tied_project(case), tmp_path, cases.make_input_rows())


def test_metadata_describes_inputs_and_labels(tmp_path):
    metadata = assert_onnx_predictions_match(
        cases.train_case("sign"), tmp_path, cases.make_input_rows()
    ).get_modelmeta()
    inputs, labels = (json.loads(metadata.custom_metadata_map[key]) for key in ("inputs", "labels"))
    assert tuple(inputs)[:4] == cases.SPECIAL_CHARACTER_COLUMNS
    assert inputs["day"].startswith("Seconds since 1970; trained on 2020-01")
    assert set(labels[cases.MARKUP_COLUMN]) == set(cases.COLORS)
    assert metadata.description.startswith("Run 1")
    assert "NaN for a blank" in metadata.description


def test_output_is_renamed_on_collision_with_input_name(tmp_path):
    table = {"confidence": np.arange(40) % 7, "y": ["a", "b"] * 20}
    project = neurosim.train(table, "y", **cases.FAST_SETTINGS)
    session = onnxruntime.InferenceSession(cases.export_project(project, tmp_path / "model.onnx"))
    expected = neurosim.predict(project, table).as_dict()["confidence (2)"]
    (actual,) = session.run(["confidence_"], {"confidence": table["confidence"].astype(float)})
    np.testing.assert_allclose(actual, expected, atol=1e-6)
