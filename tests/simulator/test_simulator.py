"""Edits, edited runs, neuron states, measurements and error surfaces, without a window."""

from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data.samples import generate_dataset
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.presentation.weight_table import build_editable_weight_table, find_table_parameter
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef, ParameterState
from neurosim.simulator.edited_runs import apply_network_edit, build_run_subset, continue_training
from neurosim.simulator.error_surface import (
    build_parameter_plane,
    compute_error_surface,
    find_path_plane,
    select_member_path,
)
from neurosim.simulator.followed_row import ParameterUpdate, follow_row
from neurosim.simulator.measurements import measure_model
from neurosim.simulator.neurons import NeuronState, find_neuron_states
from neurosim.simulator.sample import build_simulator_sample
from tests.exports import cases

WEIGHT, BIAS = ParameterRef(1, 0, 2, 0), ParameterRef(1, 1, 0)


@pytest.fixture(scope="module")
def project():
    settings = {"hidden": (4,), "activation": ("tanh",), "members": 2, "epochs": 20, "weight_decay": 0.01}
    return neurosim.train(generate_dataset("sine", 80), test="holdout", learning_rate=0.02, **settings)


@pytest.fixture(scope="module")
def sample(project):
    return build_simulator_sample(build_run_subset(project.get_run()), project.get_run().model)


def edit_weight(project, value=2.5):
    network = EditableNetwork.from_run(project.get_run())
    return apply_network_edit(project, network.with_value(WEIGHT, value).with_frozen(WEIGHT, True))


def test_each_table_row_addresses_its_own_parameter(project):
    model = project.get_run().model
    ensemble = model.ensemble.with_parameters(
        np.arange(model.ensemble.flatten_parameters().size, dtype=np.float32)
    )
    network = EditableNetwork(ensemble).with_frozen(WEIGHT, True)
    table = build_editable_weight_table(
        summarize_trained_network(replace(model, ensemble=ensemble)), network, 1, None
    )
    parameters = [find_table_parameter(ensemble, 1, row) for row in range(table.row_count)]
    assert [parameter.get_flat_index(ensemble) for parameter in parameters] == table["Weight"].values.tolist()
    assert [
        parameter for row, parameter in enumerate(parameters) if table["State"].format_cell(row) == "Frozen"
    ] == [WEIGHT]


def test_silencing_equals_deleting_the_neuron_and_can_be_reversed(project, sample):
    network = EditableNetwork.from_run(project.get_run())
    silenced = network.with_silenced(WEIGHT, True)
    hidden, output = network.ensemble.get_member(1).layers
    kept = [0, 1, 3]
    smaller = Ensemble(
        (
            replace(hidden, weights=hidden.weights[:, :, kept], biases=hidden.biases[:, kept]),
            replace(output, weights=output.weights[:, kept]),
        )
    )
    assert silenced.ensemble.get_member(1).compute_outputs(sample.features) == pytest.approx(
        smaller.compute_outputs(sample.features), abs=1e-6
    )
    restored = silenced.with_silenced(WEIGHT, False)
    assert np.array_equal(restored.ensemble.flatten_parameters(), network.ensemble.flatten_parameters())
    assert not restored.frozen


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.31])
def test_invalid_weight_is_rejected(project, value):
    network = EditableNetwork(project.get_run().model.ensemble, weight_limit=0.3)
    with pytest.raises(UserError, match="Enter a number"):
        network.with_value(WEIGHT, value)
    assert WEIGHT.get_value(network.with_value(WEIGHT, 0.3).ensemble) <= 0.3
    assert BIAS.get_value(network.with_value(BIAS, 7).ensemble) == 7


def test_edited_run_is_untested_and_survives_saving(project, tmp_path):
    edited = edit_weight(edit_weight(project), -1.5)
    assert [run.number for run in edited.runs] == [1, 2] and edited.runs[0] is project.runs[0]
    neurosim.save(edited, tmp_path / "edited.h5")
    reopened = neurosim.load(tmp_path / "edited.h5")
    network = EditableNetwork.from_run(reopened.get_run())
    assert (WEIGHT.get_value(network.ensemble), network.get_state(WEIGHT)) == (-1.5, ParameterState.FROZEN)
    assert reopened.get_run().out_of_fold is None
    assert neurosim.results(reopened)["findings"] == ["edited"]
    run, table = reopened.get_run(), reopened.dataset.table
    residuals = (run.model.predict(table)[:, 0] - table["y"].values)[run.split.final_rows]
    assert run.training_error == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert run.training_error != project.get_run().training_error


def test_edited_run_borrows_no_importance_from_retrained_networks():
    edited = edit_weight(
        neurosim.train(generate_dataset("xor", 60), hidden=(4,), members=2, epochs=3, folds=2)
    )
    with pytest.raises(UserError, match="edited network"):
        neurosim.importance(edited)


def test_training_continues_from_edited_weights(project):
    run = edit_weight(project).get_run()
    network = EditableNetwork.from_run(run)
    settings = replace(project.settings, optimizer="gradient", learning_rate=0.02, hidden=(9,))
    continued = run_to_completion(continue_training(run, network, settings))
    assert np.array_equal(continued.history.snapshots[0], network.ensemble.flatten_parameters())
    assert WEIGHT.get_value(continued.model.ensemble) == 2.5
    assert continued.training_error < run.training_error and continued.out_of_fold is None
    assert (
        continued.requested_experiment.settings.optimizer,
        continued.requested_experiment.settings.hidden,
    ) == ("gradient", (4,))


def test_edited_forecast_drops_its_backtest_and_trains_on():
    project = cases.train_series_project()
    run = project.get_run()
    edited = apply_network_edit(
        project, EditableNetwork.from_run(run).with_value(ParameterRef(0, 0, 0), 1)
    ).get_run()
    assert run.series.backtest is not None and edited.series.backtest is None
    continued = run_to_completion(
        continue_training(edited, EditableNetwork.from_run(edited), project.settings)
    )
    assert continued.series.layout is run.series.layout and len(continued.history.epochs) > 1


def test_measured_losses_equal_the_learning_curves(project, sample):
    run = project.get_run()
    model = replace(run.model, ensemble=run.model.ensemble.with_parameters(run.history.snapshots[-1]))
    measurements = run_to_completion(measure_model(model, sample, True))
    assert measurements.training_loss == pytest.approx(run.history.training_losses[-1], rel=1e-4)
    assert measurements.validation_loss == pytest.approx(run.history.validation_losses[-1], rel=1e-4)
    assert 0 < measurements.lipschitz_bounds[0] <= measurements.lipschitz_bounds[1]


def test_measured_validation_loss_equals_the_curve_of_the_default_ensemble():
    run = neurosim.train(generate_dataset("xor", 200), test="none", epochs=5).get_run()
    model = replace(run.model, ensemble=run.model.ensemble.with_parameters(run.history.snapshots[-1]))
    sample = build_simulator_sample(build_run_subset(run), model)
    measurements = run_to_completion(measure_model(model, sample, False))
    assert measurements.validation_loss == pytest.approx(run.history.validation_losses[-1], rel=1e-3)


def test_test_rows_are_neither_sampled_nor_followed(project, sample):
    run = project.get_run()
    test_rows = run.split.get_test_rows(0)
    assert not np.isin(test_rows, [*sample.rows, *sample.plotted_rows]).any()
    assert follow_row(run.model, 0, sample, int(test_rows[0])) is None


def test_update_follows_the_weight_decay_rule():
    assert ParameterUpdate(
        1, delta=0.2, input_value=0.5, learning_rate=0.1, weight_decay=0.01
    ).new_value == pytest.approx(0.988)


def test_dead_and_saturated_neurons_are_found():
    layers = (
        Layer(np.array([[[1.0, 1]]]), np.array([[0.0, -5]]), "relu"),
        Layer(np.array([[[1.0, 0.1, 1], [0, 0, 0]]]), np.array([[0.0, 4, 0]]), "tanh"),
        Layer(np.ones((1, 3, 1)), np.zeros((1, 1)), "linear"),
    )
    network = EditableNetwork(Ensemble(layers)).with_silenced(ParameterRef(0, 1, 2), True)
    first, second, _ = find_neuron_states(network, 0, np.linspace(-1, 1, 20)[:, None])
    assert first.tolist() == [NeuronState.ACTIVE, NeuronState.DEAD]
    assert second.tolist() == [NeuronState.ACTIVE, NeuronState.SATURATED, NeuronState.SILENCED]


def test_surface_over_two_weights_equals_the_objective_of_the_edited_network(project, sample):
    run = project.get_run()
    member, path = (
        run.model.ensemble.get_member(1),
        select_member_path(run.model.ensemble, run.history.snapshots, 1),
    )
    surface = run_to_completion(
        compute_error_surface(member, 1, sample, build_parameter_plane(member, (WEIGHT, BIAS)), path)
    )
    edited = (
        EditableNetwork.from_run(run)
        .with_value(WEIGHT, surface.x[3])
        .with_value(BIAS, surface.y[20])
        .ensemble.get_member(1)
    )
    residuals = (edited.compute_outputs(sample.features) - sample.targets)[~sample.validation_masks[1]]
    penalty = 0.01 * sum(np.square(layer.weights).sum() for layer in edited.layers)
    assert surface.errors[20, 3] == pytest.approx(np.square(residuals).mean() + penalty, rel=1e-4)
    initial = run.model.ensemble.with_parameters(run.history.snapshots[0])
    assert surface.path[0] == pytest.approx([WEIGHT.get_value(initial), BIAS.get_value(initial)])


def test_path_plane_contains_a_planar_path(project):
    member = project.get_run().model.ensemble.get_member(0)
    rng = np.random.default_rng(0)
    path = member.flatten_parameters() + rng.normal(size=(9, 2)) @ rng.normal(
        size=(2, member.flatten_parameters().size)
    )
    plane = find_path_plane(member, path)
    assert plane.origin + plane.project(path) @ plane.directions == pytest.approx(path)
    assert plane.variance_fractions.sum() == pytest.approx(1)
    assert find_path_plane(member, path[:0]) is None
