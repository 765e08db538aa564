"""In-place implementations of the functions in `activations.py`, for the training loop."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS, Activation

# NumPy converts a Python scalar on every call, which costs as much as a small network's arithmetic.
ZERO, ONE, TWO = (np.array(value, np.float32) for value in (0, 1, 2))


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros aligned to a 64-byte cache line, on which SIMD instructions are much faster."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(byte_count + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:byte_count].view(dtype).reshape(shape)


class Kernel(ABC):
    """An in-place activation function on one layer's array (networks, units, rows)."""

    # Whether each unit's activation depends only on its own pre-activation.
    is_elementwise = True

    def __init__(self, activations: Array) -> None:
        self._activations = activations
        self._scratch = allocate_aligned_zeros(activations.shape, activations.dtype)

    @abstractmethod
    def forward(self) -> None:
        """Replace the pre-activations in the array with activations."""

    @abstractmethod
    def backward(self, delta: Array) -> None:
        """Multiply `delta` by the derivative at the last `forward`. May overwrite the activations."""


class _Linear(Kernel):
    def forward(self) -> None:
        """Do nothing: the activations equal the pre-activations."""

    def backward(self, delta: Array) -> None:
        """Do nothing: the derivative is 1."""


class _Tanh(Kernel):
    def forward(self) -> None:
        np.tanh(self._activations, self._activations)

    def backward(self, delta: Array) -> None:
        derivative = np.square(self._activations, self._activations)
        delta *= np.subtract(ONE, derivative, derivative)


class _Logistic(Kernel):
    def forward(self) -> None:
        _compute_logistic(self._activations, self._activations)

    def backward(self, delta: Array) -> None:
        delta *= self._activations
        delta *= np.subtract(ONE, self._activations, self._activations)


class _Rational(Kernel):
    def forward(self) -> None:
        np.abs(self._activations, self._scratch)
        self._scratch += ONE
        self._activations /= self._scratch

    def backward(self, delta: Array) -> None:
        delta /= np.square(self._scratch, self._scratch)


class _Relu(Kernel):
    def forward(self) -> None:
        # An array of zeros is four times as fast here as the scalar 0.
        np.maximum(self._activations, self._scratch, out=self._activations)

    def backward(self, delta: Array) -> None:
        self._activations[...] = np.greater(self._activations, ZERO)
        delta *= self._activations


class _Silu(Kernel):
    """With d = 1 + exp(s), the activation is y = s - s/d and its derivative is 1 - (1 - y)/d."""

    def __init__(self, activations: Array) -> None:
        super().__init__(activations)
        self._quotients = allocate_aligned_zeros(activations.shape, activations.dtype)

    def forward(self) -> None:
        divisors = np.exp(self._activations, self._scratch)
        divisors += ONE
        self._activations -= np.divide(self._activations, divisors, self._quotients)

    def backward(self, delta: Array) -> None:
        derivative = np.subtract(ONE, self._activations, self._activations)
        derivative /= self._scratch
        delta *= np.subtract(ONE, derivative, derivative)


class _Softmax(Kernel):
    is_elementwise = False

    def forward(self) -> None:
        activations = self._activations
        activations -= np.maximum.reduce(activations, axis=1, keepdims=True)
        np.exp(activations, activations)
        activations /= np.add.reduce(activations, axis=1, keepdims=True)

    def backward(self, delta: Array) -> None:
        delta -= np.add.reduce(np.multiply(delta, self._activations, self._scratch), axis=1, keepdims=True)
        delta *= self._activations


def _compute_logistic(pre_activations: Array, out: Array) -> Array:
    """Compute the logistic function as 1 - 1/(1 + exp(s)) into `out`.

    This form rounds to 0 before it reaches slow subnormal numbers. Without AVX-512, exp is twice as fast as
    tanh.
    """
    np.exp(pre_activations, out)
    out += ONE
    return np.subtract(ONE, np.divide(ONE, out, out), out)


def _make_generic_kernel(activation: Activation) -> type[Kernel]:
    """Return a fallback kernel class for an `activation` that has no specialized kernel."""

    class GenericKernel(Kernel):
        def forward(self) -> None:
            self._scratch[...] = self._activations
            self._activations[...] = activation.compute_activations(self._scratch)

        def backward(self, delta: Array) -> None:
            assert activation.derivative is not None
            delta *= activation.derivative(self._scratch)

    return GenericKernel


_IN_PLACE_KERNELS: dict[str, type[Kernel]] = {
    "tanh": _Tanh,
    "logistic": _Logistic,
    "rational": _Rational,
    "relu": _Relu,
    "silu": _Silu,
    "linear": _Linear,
    "softmax": _Softmax,
}
KERNELS = {
    key: _IN_PLACE_KERNELS.get(key) or _make_generic_kernel(activation)
    for key, activation in ACTIVATIONS.items()
}
