"""Released names must keep working: calls, parameters, flags, JSON keys and findings. More may be added."""

import inspect
import json
from pathlib import Path

import pytest

import neurosim
from neurosim.cli import main
from neurosim.core.files import get_resource_path
from neurosim.data.reading import ReadOptions
from neurosim.presentation.diagnostics import DiagnosticCode
from neurosim.settings.search import SearchConfig
from neurosim.settings.settings import Settings

RELEASED = json.loads(Path(__file__).with_name("public_names.json").read_text(encoding="utf-8"))
# The values of `findings`, and of a Lipschitz analysis's `case`.
RELEASED_DIAGNOSTIC_CODES = {
    "NO_SIGNAL": "no signal",
    "USEFUL": "useful",
    "POSSIBLE_GAIN": "possible gain",
    "NO_GAIN": "no gain",
    "OVERFITTING": "memorizing",
    "UNDERFITTING": "too simple",
    "CLASS_IMBALANCE": "imbalance",
    "TEMPORAL_INTERPOLATION": "between dates",
    "RARE_CLASSES": "rare classes",
    "DUPLICATE_TEST_ROWS": "repeated rows",
    "SELECTION_BIAS": "after search",
    "INCOMPLETE": "incomplete",
    "DIVERGED": "diverged",
    "NOT_CONVERGED": "unfinished",
    "PRUNED": "simplified",
    "EDITED": "edited",
    "CONFLICTS": "conflicts",
    "UNDEFINED_CONSTANT": "undefined",
    "ARCHITECTURE_BOUND": "ceiling",
    "NOT_RULED_OUT": "not_ruled_out",
    "SMOOTHER": "smoother",
    "STEEP_ENOUGH": "steep_enough",
    "UNDECIDED": "undecided",
}
FAST_FLAGS = ["--members", "1", "--epochs", "5", "--folds", "2"]


@pytest.mark.parametrize("name", RELEASED["calls"])
def test_call_keeps_its_parameters(name):
    parameter_names = list(inspect.signature(getattr(neurosim, name)).parameters)
    expected_positional = RELEASED["calls"][name]["positional"].split()
    assert parameter_names[: len(expected_positional)] == expected_positional
    assert set(RELEASED["calls"][name]["keywords"].split()) <= set(parameter_names)


def test_settings_and_reading_options_keep_their_keywords():
    setting_names = Settings.__dataclass_fields__.keys() | SearchConfig.__dataclass_fields__.keys()
    assert set(RELEASED["settings"].split()) <= setting_names
    assert set(RELEASED["read_options"].split()) <= ReadOptions.__dataclass_fields__.keys()


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    help_words = {word.strip(",[]") for word in capsys.readouterr().out.split()}
    assert set(RELEASED["flags"][command].split()) <= help_words


def test_commands_keep_their_json_keys(tmp_path, capsys):
    iris, sunspots = (
        str(get_resource_path("resources", "samples", f"{name}.csv")) for name in ("iris", "sunspots")
    )
    project_path = str(tmp_path / "iris.h5")
    commands = {
        "inspect": ["inspect", iris],
        "train": ["train", iris, "--hidden", "3", "--out", project_path, *FAST_FLAGS],
        "analyze": ["analyze", project_path],
        "tune": ["tune", iris, "--sizes", "2-3", *FAST_FLAGS],
        "series": ["train", sunspots, "--forecast", "--hidden", "3", *FAST_FLAGS],
    }
    for name, arguments in commands.items():
        assert main([*arguments, "--json"]) == 0
        assert set(RELEASED["json_keys"][name].split()) <= json.loads(capsys.readouterr().out).keys(), name


def test_diagnostic_codes_keep_their_values():
    assert {
        name: DiagnosticCode[name].value for name in RELEASED_DIAGNOSTIC_CODES
    } == RELEASED_DIAGNOSTIC_CODES


def test_results_hold_plain_strings():
    project = neurosim.train(
        {"x": range(20), "y": [0.5, 1.5, 0.2, 2.1] * 5}, "y", members=1, epochs=5, folds=2
    )
    results = neurosim.results(project)
    assert results["findings"]
    assert {type(value) for value in (results["test"], *results["findings"])} == {str}
