"""The menu of the commands that update the table."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from neurosim.gui.context import WindowContext


class UpdateMenu(QMenu):
    def __init__(self, context: WindowContext, parent: QWidget) -> None:
        super().__init__("&Update the table", parent)
        self._document, updates = context.document, context.updates
        self._reload_action = self.addAction("&Reload the source file", updates.reload_source)
        self.addAction("Re&place with a file…", partial(updates.choose_file, False))
        self.addAction("&Append a file…", partial(updates.choose_file, True))
        self.addAction("Append the &copied rows", updates.append_clipboard)
        context.document.changed.connect(self._update_actions)
        self._update_actions()

    def _update_actions(self) -> None:
        project = self._document.project
        self.setEnabled(project is not None)
        self._reload_action.setEnabled(bool(project and project.dataset.source))
