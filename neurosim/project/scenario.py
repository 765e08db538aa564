"""A named row of input values, kept in the project and predicted by any run."""

from dataclasses import dataclass

from neurosim.core.errors import UserError

MAX_SCENARIO_COUNT, MAX_SCENARIO_NAME_LENGTH = 100, 60


@dataclass(frozen=True)
class Scenario:
    name: str
    # (source column name, cell text). Text stays valid when a column's type or categories change.
    cells: tuple[tuple[str, str], ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.name.strip()) <= MAX_SCENARIO_NAME_LENGTH:
            raise UserError(f"A scenario's name must have 1 to {MAX_SCENARIO_NAME_LENGTH} characters.")
