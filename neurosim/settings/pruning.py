"""Configuration of pruning."""

from dataclasses import dataclass

from neurosim.settings.spec import ValidatedSettings, define_setting


# fmt: off
@dataclass(frozen=True)
class PruningConfig(ValidatedSettings):
    tolerance: float = define_setting(
        0.02, "Tolerance", "The added error that you accept for a smaller network.",
        float, "explain", is_advanced=False, minimum=0, maximum=1)
    rounding: str = define_setting(
        "none", "Round the weights", "Rounds as many weights as the tolerance allows, and retrains the rest.",
        str, "explain", is_advanced=False, choices={
            "none": "No", "two": "To two digits", "one": "To one digit", "signs": "To −1, 0 or 1"})
# fmt: on
