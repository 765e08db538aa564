"""The Lipschitz analysis that is stored with a run. Row indices are 0-based table rows."""

import math
from dataclasses import dataclass

from neurosim.analysis.lipschitz.results import (
    CertifiedRadii,
    EmpiricalLipschitzConstant,
    ErrorLowerBound,
    LipschitzBounds,
)
from neurosim.core.arrays import Array, Indices


@dataclass(frozen=True)
class TargetTolerance:
    """The deviation from a target that still counts as correct."""

    tolerance: float = 0.0  # regression: in the target's units
    margin: float | None = None  # classification: ε; None requires the exact output codes


@dataclass(frozen=True, eq=False)
class BoundsHistory:
    """The network's Lipschitz bounds at each training snapshot."""

    epochs: Array
    lower_bounds: Array
    upper_bounds: Array
    is_complete: bool


@dataclass(frozen=True, eq=False)
class LipschitzAnalysis:
    """The results of all stages. Those that did not run, or need a trained network, are None."""

    target_tolerance: TargetTolerance
    sample: EmpiricalLipschitzConstant
    # Infinite without a weight limit.
    architecture_bound: float = math.inf
    min_width: int | None = None
    # Target units per unit of network output; None for classification, log targets and multiple targets.
    target_unit: float | None = None
    # The empirical constant without input recodings; None if there are no recodings.
    before_recoding: EmpiricalLipschitzConstant | None = None
    error_lower_bound: ErrorLowerBound | None = None
    network: LipschitzBounds | None = None
    bounds_history: BoundsHistory | None = None
    radii: CertifiedRadii | None = None
    radius_rows: Indices | None = None
    is_complete: bool = False
