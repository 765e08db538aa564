import pytest

import neurosim
from neurosim.core.files import get_resource_path

IRIS = get_resource_path("resources", "samples", "iris.csv")


def test_scalars_are_accepted_for_one_column_name_or_row():
    project = neurosim.train(IRIS, ignore="sepal_length_cm", members=1, test="none")
    row = {"sepal_width_cm": 3.5, "petal_length_cm": "1.4", "petal_width_cm": 0.2}
    assert neurosim.predict(project, row).as_dict()["predicted_species"] == ["setosa"]


@pytest.mark.parametrize(
    ("data", "options"),
    [(IRIS, {"decimal": "comma"}), (IRIS, {"separator": "tab"}), (IRIS, {"sep": ";"}), ([1], {})],
)
def test_invalid_read_arguments_raise_user_error(data, options):
    with pytest.raises(neurosim.UserError):
        neurosim.read(data, **options)
