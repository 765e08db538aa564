"""The same training in other libraries, each on both cores."""

import warnings
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed

from benchmarks.speed.workloads import LEARNING_RATE, Workload, compute_training_error


def _fit_scikit_learn(workload: Workload, inputs: np.ndarray, targets: np.ndarray) -> float:
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(
        hidden_layer_sizes=workload.hidden,
        alpha=0,
        batch_size=workload.batch_size,
        learning_rate_init=LEARNING_RATE,
        max_iter=workload.epochs,
        n_iter_no_change=workload.epochs,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):
        return compute_training_error(network.fit(inputs, targets).predict, [(inputs, targets)])


def _fit_torch(workload: Workload, inputs: np.ndarray, targets: np.ndarray) -> float:
    import torch

    # A second thread only slows a small network down.
    torch.set_num_threads(2 if workload.network_count == 1 and max(workload.hidden) > 100 else 1)
    layers = [torch.nn.Linear(*sizes) for sizes in pairwise((workload.input_count, *workload.hidden, 1))]
    network = torch.nn.Sequential(*[part for layer in layers for part in (layer, torch.nn.ReLU())][:-1])
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    x, y = torch.tensor(inputs), torch.tensor(targets)[:, None]
    for _ in range(workload.epochs):
        for rows in torch.randperm(workload.row_count).split(workload.batch_size):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
            optimizer.step()
    return compute_training_error(
        lambda rows: network(torch.tensor(rows)).detach().numpy(), [(inputs, targets)]
    )


def _make_parallel_trainer(fit):
    """Return a trainer that runs `fit` in two processes, or in one with both cores for a single network."""

    def train_networks(workload: Workload, datasets: list) -> float:
        return Parallel(min(2, len(datasets)))(delayed(fit)(workload, *dataset) for dataset in datasets)[0]

    return train_networks


train_scikit_learn, train_torch = (
    _make_parallel_trainer(_fit_scikit_learn),
    _make_parallel_trainer(_fit_torch),
)


def train_jax(workload: Workload, datasets: list) -> float:
    """Train all networks and epochs in one JIT-compiled program.

    Compilation is timed, as for a new dataset.
    """
    import jax
    import jax.numpy as jnp

    steps = -(-workload.row_count // workload.batch_size)

    def forward(layers, x):
        for weights, biases in layers[:-1]:
            x = jax.nn.relu(x @ weights + biases)
        return (x @ layers[-1][0] + layers[-1][1])[:, 0]

    def fit(layers, x, y, key):
        def step(state, rows):
            layers, first_moment, second_moment, count = state
            gradient = jax.grad(lambda parameters: jnp.mean((forward(parameters, x[rows]) - y[rows]) ** 2))(
                layers
            )
            first_moment = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first_moment, gradient)
            second_moment = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second_moment, gradient)
            size = LEARNING_RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            layers = jax.tree.map(
                lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), layers, first_moment, second_moment
            )
            return (layers, first_moment, second_moment, count + 1), None

        def epoch(state, key):
            if steps == 1:
                return step(state, slice(None))
            return jax.lax.scan(
                step,
                state,
                jnp.resize(jax.random.permutation(key, workload.row_count), (steps, workload.batch_size)),
            )

        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(epoch, (layers, zeros, zeros, 1.0), jax.random.split(key, workload.epochs))[0][0]

    rng, count = np.random.default_rng(0), len(datasets)
    start = [
        (rng.standard_normal((count, n, m), np.float32) / n**0.5, np.zeros((count, m), np.float32))
        for n, m in pairwise((workload.input_count, *workload.hidden, 1))
    ]
    inputs, targets = map(np.stack, zip(*datasets, strict=True))
    jax.clear_caches()
    trained = jax.jit(jax.vmap(fit))(start, inputs, targets, jax.random.split(jax.random.key(0), count))
    first = jax.tree.map(lambda part: np.asarray(part)[0], trained)
    for weights, biases in first[:-1]:
        inputs = np.maximum(inputs[:1, :500] @ weights + biases, 0)
    return compute_training_error(lambda _: inputs[0] @ first[-1][0] + first[-1][1], datasets)
