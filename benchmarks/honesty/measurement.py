"""The result type and the training settings that all simulations share."""

import math
from dataclasses import dataclass
from typing import Any

# Cheaper than the defaults. Splits, checks and intervals keep their default behaviour.
FAST_SETTINGS: dict[str, Any] = {"members": 2, "hidden": (32,), "epochs": 60}


@dataclass(frozen=True)
class Measurement:
    """A measured `value` and its acceptable range. Without bounds, it is only reported."""

    name: str
    value: float
    minimum: float = -math.inf
    maximum: float = math.inf
    format_spec: str = ".0%"

    @property
    def is_acceptable(self) -> bool:
        return self.minimum <= self.value <= self.maximum

    def format_line(self) -> str:
        bounds = ", ".join(
            f"{relation} {bound:{self.format_spec}}"
            for relation, bound in (("at least", self.minimum), ("at most", self.maximum))
            if math.isfinite(bound)
        )
        status = "" if self.is_acceptable else "FAILED"
        return f"  {self.name:72}{self.value:>8{self.format_spec}}  {bounds}  {status}".rstrip()
