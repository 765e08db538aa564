"""GUI test fixtures. Qt is imported only by tests that request one."""

import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture
def driver(qtbot, tmp_path, monkeypatch):
    """Yield a `WindowDriver` with an open window and an isolated NEUROSIM_HOME."""
    from tests.gui.driver import WindowDriver

    monkeypatch.setenv("NEUROSIM_HOME", str(tmp_path / "home"))
    window_driver = WindowDriver(qtbot, monkeypatch, tmp_path)
    yield window_driver
    window_driver.close_windows()
