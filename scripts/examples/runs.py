"""Training of the named runs of a lesson."""

from collections.abc import Mapping
from typing import Any

import neurosim
from neurosim.project.project import Project


def train_runs(project: Project, changes_by_title: Mapping[str, Mapping[str, Any]]) -> Project:
    """Train one run per title. The setting changes accumulate from one run to the next."""
    for title, changes in changes_by_title.items():
        project = neurosim.rename(neurosim.train(project.with_settings(**changes)), title)
    return project
