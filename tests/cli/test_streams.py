import io
import sys

import pytest

from neurosim.cli import main


def test_help_is_readable_on_a_cp1252_pipe(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), encoding="cp1252"))
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    print("−1 蓝", flush=True)
    text = pipe.getvalue().decode("cp1252")
    assert "margin of epsilon" in " ".join(text.split())
    assert text.splitlines()[-1] == "-1 \\u84dd"
