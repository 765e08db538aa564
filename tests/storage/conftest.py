import pytest

from neurosim import api
from neurosim.core.files import get_resource_path

FAST_SETTINGS = {"hidden": (3,), "members": 2, "epochs": 4, "folds": 2}


@pytest.fixture(scope="session")
def project():
    """A classification run and a regression run on one table with missing values and categories."""
    classification_project = api.train(
        get_resource_path("resources", "samples", "penguins.csv"), "species", **FAST_SETTINGS
    )
    return api.train(classification_project, "body_mass_g")


@pytest.fixture
def saved_path(project, tmp_path):
    path = tmp_path / "study.h5"
    api.save(project, path)
    return path
