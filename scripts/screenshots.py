"""Capture the manual's screenshots from the main window: python -m scripts.screenshots"""

import os
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from neurosim.core.files import get_resource_path
from neurosim.gui.app import open_window
from neurosim.gui.export_dialog import ExportDialog
from neurosim.gui.page_registry import PageKey
from neurosim.gui.theme import get_theme

IMAGE_DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "images"
_IDLE_SECONDS = 0.5


class ScreenshotSession:
    def __init__(self) -> None:
        self.window = open_window(None)
        self.window.resize(1280, 720)
        self.context, self.document = self.window.context, self.window.document
        get_theme().set_mode("light")

    def wait_until_idle(self) -> None:
        idle_since = time.monotonic()
        while time.monotonic() - idle_since < _IDLE_SECONDS:
            QApplication.processEvents()
            time.sleep(0.01)
            if not self.context.jobs.is_idle:
                idle_since = time.monotonic()

    def open_resource(self, *parts: str) -> None:
        self.document.open_project(None)
        self.window.context.files.open_source(get_resource_path(*parts))
        self.wait_until_idle()
        self.context.messages.show_message("")

    def train_sample(self, sample: str) -> None:
        self.open_resource("resources", "samples", f"{sample}.csv")
        self.context.training.start_training()
        self.wait_until_idle()

    def save_screenshot(self, name: str, widget: QWidget | None = None) -> None:
        if widget is None:
            self.context.navigation.navigate_to(PageKey(name))
        self.wait_until_idle()
        (widget or self.window).grab().save(str(IMAGE_DIRECTORY / f"{name}.png"))


def save_all_screenshots(session: ScreenshotSession) -> None:
    session.save_screenshot("start")
    session.train_sample("penguins")
    for page in ("data", "network", "interpreter", "test", "explain"):
        session.save_screenshot(page)
    session.context.navigation.navigate_to(PageKey.PREDICT)
    session.window.get_page("predict").handle_dropped_source(
        get_resource_path("resources", "samples", "penguins.csv")
    )
    session.save_screenshot("predict")
    dialog = ExportDialog(session.context, session.document.run, session.window)
    dialog.show()
    session.save_screenshot("export", dialog)
    dialog.close()
    for example, pages in (
        ("choosing_the_size", ("tune",)),
        ("early_stopping", ("train",)),
        ("lipschitz", ("analysis",)),
        ("sunspot_forecast", ("forecast",)),
    ):
        session.open_resource("projects", f"{example}.h5")
        for page in pages:
            session.save_screenshot(page)


def main() -> None:
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home_directory:
        # Temporary preferences keep the developer's recent files out of the screenshots.
        os.environ["NEUROSIM_HOME"] = home_directory
        application = QApplication([])
        session = ScreenshotSession()
        save_all_screenshots(session)
        session.window.release_resources()
        application.quit()


if __name__ == "__main__":
    main()
