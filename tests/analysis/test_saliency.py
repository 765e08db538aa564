import numpy as np
import pytest

from neurosim.analysis.pruning import SparseNetwork, generate_pruned_candidates, zero_first_logit
from neurosim.analysis.saliency import compute_layer_saliencies
from neurosim.engine.ensemble import Ensemble, Layer


def make_random_network(rng, output, sizes=(5, 4, 3)):
    shapes = zip(sizes, sizes[1:], ("tanh", output), strict=False)
    return Ensemble(
        tuple(Layer(rng.normal(size=(1, a, b)), rng.normal(size=(1, b)), name, 1.3) for a, b, name in shapes)
    )


def test_saliency_matches_reference_values():
    linear = Ensemble((Layer(np.array([[[0.8], [0.1]]]), np.zeros((1, 1)), "linear"),))
    (layer,) = compute_layer_saliencies(
        linear, np.array([[1.0, 0], [-1, 1], [0, -1]]), np.array([[1.0], [-1], [0]])
    )
    assert layer.compute_weight_saliency().ravel() == pytest.approx([0.266666666667, 0.026666666667])
    assert layer.compute_input_saliency() == pytest.approx([0.266666666667, 0.026666666667])
    assert layer.compute_weight_saliency(np.array([[1.0], [0]])).ravel() == pytest.approx([0.2 / 3, 0.08 / 3])


@pytest.mark.parametrize("output", ["linear", "tanh", "softmax", "logistic"])
def test_saliency_matches_finite_differences(output):
    rng = np.random.default_rng(0)
    net, x, targets = make_random_network(rng, output), rng.normal(size=(9, 5)), rng.integers(-1, 2, (9, 3))
    saliencies = compute_layer_saliencies(net, x, targets, skip_zero_targets=True)

    def compute_losses(parameters, inputs):
        return (
            np.square(net.with_parameters(parameters).compute_outputs(inputs) - targets) * (targets != 0)
        ).sum(axis=1)

    flat = net.flatten_parameters()
    for index, saliency in (
        (7, saliencies[0].compute_weight_saliency()[1, 3]),
        (29, saliencies[1].compute_weight_saliency()[1, 2]),
    ):
        perturbed = flat * (1 + 1e-7 * (np.arange(len(flat)) == index))
        assert saliency == pytest.approx(
            np.abs(compute_losses(perturbed, x) - compute_losses(flat, x)).mean() / 1e-7, rel=1e-4
        )
    towards_mean = x + 1e-7 * (x.mean(axis=0) - x) * [0, 0, 1, 1, 1]
    expected = np.abs(compute_losses(flat, towards_mean) - compute_losses(flat, x)).mean() / 1e-7
    assert saliencies[0].compute_input_saliency(np.array([0, 2]))[1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_pruned_candidates_are_smaller_and_have_no_dead_units(seed):
    rng = np.random.default_rng(seed)
    sparse, x, y = (
        SparseNetwork(make_random_network(rng, "linear"), np.arange(5)),
        rng.normal(size=(20, 5)),
        np.zeros((20, 3)),
    )
    while candidates := generate_pruned_candidates(
        sparse,
        compute_layer_saliencies(sparse.network, x[:, sparse.feature_indices], y),
        np.array([0, 1, 1, 2, 3]),
    ):
        for candidate in candidates:
            first, last = (layer.weights[0] for layer in candidate.network.layers)
            assert candidate.nonzero_count < sparse.nonzero_count and len(candidate.feature_indices) == len(
                first
            )
            assert first.any(axis=0).all() and first.any(axis=1).all() and last.any(axis=1).all()
        sparse = candidates[rng.integers(len(candidates))]
    assert sparse.network.layer_sizes == (1, 1, 3)


def test_zeroing_first_logit_preserves_outputs():
    rng = np.random.default_rng(0)
    net, x = make_random_network(rng, "softmax", (5, 4, 2)), rng.normal(size=(9, 5))
    reduced = zero_first_logit(net)
    assert np.count_nonzero(reduced.flatten_parameters()) == len(net.flatten_parameters()) - 5
    assert reduced.compute_outputs(x) == pytest.approx(net.compute_outputs(x))
