"""Documentation links resolve, and the Python example runs."""

import re
import shutil
from pathlib import Path

import pytest

import neurosim
from neurosim.core.files import get_resource_path

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_python_example_runs_and_public_api_is_documented(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "scripting.md").read_text(encoding="utf-8")
    shutil.copy(get_resource_path("resources", "samples", "penguins.csv"), tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], namespace)
    assert re.fullmatch(
        r"Clearly better .* Accuracy on test rows: .*\nAdelie [\d.]+\n", capsys.readouterr().out
    )
    assert all(f"`{name}(" in text for name in neurosim.__all__ if name != "UserError")

    project = namespace["project"]
    assert "bill_length_mm" in neurosim.importance(project).columns
    assert "bill_length_mm" in neurosim.formula(neurosim.simplify(project))
