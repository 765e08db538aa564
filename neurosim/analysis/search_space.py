"""A box of continuous, discrete and nominal variables with linear constraints, and projection onto it."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Mask

_TOLERANCE = 1e-11
_PROJECTION_ROUNDS, _ACTIVE_SET_ITERATIONS, _MAX_GRID_MOVES = 3, 6, 12


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Points have shape (points, variables), and are feasible if `points @ coefficients.T <= limits`."""

    low: Array
    high: Array
    # A discrete variable takes multiples of its step, as do its bounds. It is 0 for a continuous variable.
    steps: Array
    # Whether the values of a variable are unordered. Its step is 1.
    is_nominal: Mask
    coefficients: Array  # (constraints, variables), scaled so that residuals are of order 1 in the box
    limits: Array
    is_equality: Mask

    def sample_box(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` uniform points of the box, ignoring the constraints."""
        points = rng.uniform(self.low - self.steps / 2, self.high + self.steps / 2, (count, len(self.low)))
        return self._round_to_grid(points)

    def repair_points(self, points: Array) -> Array:
        """Return nearby points that are in the box and on the grid, and feasible wherever that was found."""
        points = points.clip(self.low, self.high)
        if not len(self.limits):
            return self._round_to_grid(points)
        points = self._round_to_grid(self._project_points(points, ~self.is_nominal))
        if not self.coefficients[:, self.steps > 0].any():
            return points
        points = self._project_points(points, self.steps == 0)
        return self._project_points(self._move_on_grid(points), self.steps == 0)

    def _round_to_grid(self, points: Array) -> Array:
        rounded = np.round(points / np.where(self.steps > 0, self.steps, 1)) * self.steps
        return np.where(self.steps > 0, rounded, points).clip(self.low, self.high)

    def _compute_residuals(self, points: Array) -> Array:
        return points @ self.coefficients.T - self.limits

    def _compute_violations(self, residuals: Array) -> Array:
        return np.maximum(np.where(self.is_equality, np.abs(residuals), residuals) - _TOLERANCE, 0)

    def _project_points(self, points: Array, is_movable: Mask) -> Array:
        """Move the `is_movable` variables by least-squares steps onto the violated constraints.

        Within a round, a violated constraint stays active and a variable that reached a bound stays there.
        """
        points, matrix = points.copy(), self.coefficients
        if not matrix[:, is_movable].any():
            return points
        identity, rows = np.eye(len(matrix)), np.arange(len(points))
        for _ in range(_PROJECTION_ROUNDS):
            weights = np.tile(np.square(self.high - self.low) * is_movable, (len(points), 1))
            is_active = np.tile(self.is_equality, (len(points), 1))
            for _ in range(_ACTIVE_SET_ITERATIONS):
                residuals = self._compute_residuals(points[rows])
                is_violated = self._compute_violations(residuals) > 0
                is_active[rows] |= is_violated
                is_pending = is_violated.any(axis=1)
                rows, residuals = rows[is_pending], residuals[is_pending]
                if not len(rows):
                    return points
                directions = is_active[rows, :, None] * matrix * weights[rows, None, :]
                gram = directions @ matrix.T * is_active[rows, None, :] + 1e-12 * identity
                multipliers = np.linalg.solve(gram, (residuals * is_active[rows])[:, :, None])
                moved = points[rows] - (multipliers * directions).sum(axis=1)
                points[rows] = moved.clip(self.low, self.high)
                weights[rows] *= points[rows] == moved
        return points

    def _move_on_grid(self, points: Array) -> Array:
        """Repeatedly apply the single grid step that reduces each point's total violation most."""
        indices = np.tile(np.flatnonzero((self.steps > 0) & self.coefficients.any(axis=0)), 2)
        moves = self.steps[indices] * np.repeat([1, -1], len(indices) // 2)
        residual_changes, rows = self.coefficients.T[indices] * moves[:, None], np.arange(len(points))
        for _ in range(_MAX_GRID_MOVES):
            residuals, moved = self._compute_residuals(points[rows]), points[rows][:, indices] + moves
            violations = self._compute_violations(residuals[:, None] + residual_changes).sum(axis=2)
            violations[(moved < self.low[indices]) | (moved > self.high[indices])] = np.inf
            is_improved = violations.min(axis=1) < self._compute_violations(residuals).sum(axis=1)
            rows, best = rows[is_improved], violations.argmin(axis=1)[is_improved]
            if not len(rows):
                break
            points[rows, indices[best]] += moves[best]
        return points
