"""The lesson that forecasts the sunspot cycle."""

from collections.abc import Callable
from dataclasses import replace

import neurosim
from neurosim.core.files import get_resource_path
from neurosim.project.project import Project


def build_sunspot_forecast_project() -> Project:
    sunspots = replace(neurosim.read(get_resource_path("resources", "samples", "sunspots.csv")), source="")
    project = neurosim.train(sunspots, "sunspots", lags=12, hidden=(32, 32), test_share=0.21)
    notes = (
        "Each year's count is forecast from the 12 before it. The test forecasts 1921 to 1979, by a model "
        "that saw only the years up to 1920. The forecast then goes on past the data, with a prediction "
        "interval.\n"
        "Try this: set Steps ahead to 40, and see the cycle fade as it grows uncertain."
    )
    return replace(neurosim.rename(project, "12 past values"), notes=notes)


EXAMPLES: dict[str, Callable[[], Project]] = {"sunspot_forecast": build_sunspot_forecast_project}
