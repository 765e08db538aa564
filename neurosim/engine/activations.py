"""Activation functions. A layer computes g(gain · s), where the gain is derived from its steepness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.core.arrays import Array

# g in terms of arithmetic, `math.tanh`, `math.abs` and `math.maximum`. With NumPy as `math` it is evaluated
# numerically; with a symbolic `math` it builds the exported expression.
Formula = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Activation:
    label: str
    # None for softmax, which is not elementwise.
    formula: Formula | None
    derivative: Callable[[Array], Array] | None
    # The minimum and maximum derivative of g; for softmax, of its Jacobian's eigenvalues.
    derivative_range: tuple[float, float]
    # The locations of the derivative's local extrema; it is monotonic between them.
    derivative_extrema: tuple[float, ...] = ()
    # gain = steepness ** steepness_power: 1 for tanh(cs), -1 for s/(c+|s|), 0 if steepness does not apply.
    steepness_power: int = 0
    value_range: tuple[float, float] = (-np.inf, np.inf)

    def compute_gain(self, steepness: float) -> float:
        return steepness**self.steepness_power

    def compute_activations(self, pre_activations: Array, axis: int = -1) -> Array:
        """Apply g to `pre_activations`, which already include the gain. `axis` indexes the neurons."""
        if self.formula is not None:
            return self.formula(np, pre_activations)
        exponentials = np.exp(pre_activations - pre_activations.max(axis=axis, keepdims=True))
        return exponentials / exponentials.sum(axis=axis, keepdims=True)

    @property
    def is_unsigned(self) -> bool:
        """Whether activations lie in [0, 1]. An output layer then maps them to signed outputs by 2y - 1."""
        return self.value_range == (0, 1)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.value_range).all())

    @property
    def is_layerwise(self) -> bool:
        """Whether the function couples all neurons of a layer, which only softmax does."""
        return self.formula is None


def _compute_logistic(math: Any, s: Any) -> Any:
    return 0.5 + 0.5 * math.tanh(0.5 * s)


def _compute_silu_derivative(s: Array) -> Array:
    gate = _compute_logistic(np, s)
    return gate * (1 + s * (1 - gate))


_SILU_DERIVATIVE_EXTREMUM = 2.3993572805154675

ACTIVATIONS = {
    "tanh": Activation(
        "tanh", lambda math, s: math.tanh(s), lambda s: 1 - np.tanh(s) ** 2, (0, 1), (0,), 1, (-1, 1)
    ),
    "logistic": Activation(
        "Logistic",
        _compute_logistic,
        lambda s: 0.25 * (1 - np.tanh(0.5 * s) ** 2),
        (0, 0.25),
        (0,),
        1,
        (0, 1),
    ),
    "rational": Activation(
        "Rational",
        lambda math, s: s / (1 + math.abs(s)),
        lambda s: 1 / (1 + np.abs(s)) ** 2,
        (0, 1),
        (0,),
        -1,
        (-1, 1),
    ),
    "relu": Activation(
        "ReLU",
        lambda math, s: math.maximum(s, 0),
        lambda s: (s > 0).astype(s.dtype),
        (0, 1),
        value_range=(0, np.inf),
    ),
    "silu": Activation(
        "SiLU",
        lambda math, s: s * _compute_logistic(math, s),
        _compute_silu_derivative,
        (-0.09984, 1.09984),
        (-_SILU_DERIVATIVE_EXTREMUM, _SILU_DERIVATIVE_EXTREMUM),
        value_range=(-0.2785, np.inf),
    ),
    "linear": Activation("Linear", lambda math, s: s, np.ones_like, (1, 1)),
    "softmax": Activation("Softmax", None, None, (0, 0.5), value_range=(0, 1)),
}
# Activations that suit any output layer: elementwise, monotonic, and covering both signs of a signed output.
OUTPUT_ACTIVATIONS = tuple(
    key
    for key, activation in ACTIVATIONS.items()
    if not activation.is_layerwise
    and activation.derivative_range[0] >= 0
    and (activation.is_unsigned or activation.value_range[0] <= -1)
)
