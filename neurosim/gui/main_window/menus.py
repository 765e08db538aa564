"""The window's QActions, with their menus, shortcuts and icons."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from neurosim.gui.escaping import escape_mnemonics, escape_tooltip
from neurosim.gui.icons import set_icon
from neurosim.gui.page_registry import PAGES, SIDEBAR_PAGE_KEYS
from neurosim.gui.preferences import get_recent_files, open_preferences
from neurosim.gui.theme import TEXT_SCALES, THEME_MODES, get_theme
from neurosim.gui.widgets.controls import Action
from neurosim.gui.widgets.update_menu import UpdateMenu

if TYPE_CHECKING:
    from neurosim.gui.main_window.window import MainWindow


class Menus(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._context = window, window.context
        self.commands: dict[str, QAction] = {}
        bar = window.menuBar()
        self._populate_file_menu(bar.addMenu("&File"))
        self._populate_edit_menu(bar.addMenu("&Edit"))
        self._populate_run_menu(bar.addMenu("&Run"))
        self._populate_view_menu(bar.addMenu("&View"))
        help_menu = bar.addMenu("&Help")
        self._add_command(help_menu, "help", "&Manual", window.show_manual, "F1", icon="help")
        self._add_command(help_menu, "notes", "&Notes of this project", window.show_notes)
        self._add_command(help_menu, "about", "&About neurosim", window.show_about)
        self._context.document.changed.connect(self._update_commands)
        self._context.jobs.changed.connect(self._update_commands)
        self._update_commands()

    def _add_command(
        self, menu: QMenu, key: str, text: str, slot: Action, *shortcuts: str, icon: str = ""
    ) -> QAction:
        action = self.commands[key] = QAction(text, self)
        action.setShortcuts([QKeySequence(shortcut_text) for shortcut_text in shortcuts if shortcut_text])
        action.setIconText(text.replace("&", "").rstrip("…"))
        action.setIconVisibleInMenu(False)
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{action.iconText()} ({shortcut})")
        action.triggered.connect(lambda: self._run_command(slot))
        if icon:
            action.setProperty("beside_text", menu.title() == "&File")
            set_icon(action, icon)
        menu.addAction(action)
        return action

    def _run_command(self, slot: Action) -> None:
        self._window.commit_pending_edit()
        slot()

    def _populate_file_menu(self, menu: QMenu) -> None:
        window, file_controller = self._window, self._window.context.files
        self._add_command(menu, "new", "&New", file_controller.create_project, "Ctrl+N")
        self._add_command(menu, "open", "&Open…", file_controller.show_open_dialog, "Ctrl+O", icon="open")
        self.recent_menu = menu.addMenu("Open &recent")
        menu.aboutToShow.connect(self.populate_recent_menu)
        menu.addMenu(UpdateMenu(self._context, menu))
        menu.addSeparator()
        self._add_command(menu, "save", "&Save", file_controller.save_project, "Ctrl+S", icon="save")
        self._add_command(menu, "save_as", "Save &as…", file_controller.save_project_as, "Ctrl+Shift+S")
        self._add_command(menu, "export", "&Export…", window.show_export_dialog, "Ctrl+E", icon="export")
        menu.addSeparator()
        self._add_command(menu, "quit", "&Quit", window.close, "Ctrl+Q")

    def _populate_edit_menu(self, menu: QMenu) -> None:
        self._add_command(menu, "undo", "Undo", self._context.document.undo_edit, "Ctrl+Z", icon="undo")
        self._add_command(
            menu, "redo", "Redo", self._context.document.redo_edit, "Ctrl+Shift+Z", "Ctrl+Y", icon="redo"
        )
        menu.addSeparator()
        self._add_command(menu, "paste", "&Paste cells", self._window.paste_clipboard, "Ctrl+V")

    def _populate_run_menu(self, menu: QMenu) -> None:
        train = partial(self._context.training.start_training, navigate=True)
        self._add_command(menu, "train", "&Train && test", train, "Ctrl+Return", "Ctrl+Enter")
        self._add_command(menu, "stop", "&Stop", self._context.jobs.stop_job, "Esc")

    def _populate_view_menu(self, menu: QMenu) -> None:
        for page_key in SIDEBAR_PAGE_KEYS:
            self._add_command(
                menu,
                f"{page_key}_page",
                PAGES[page_key].title,
                partial(self._context.navigation.navigate_to, page_key),
                PAGES[page_key].shortcut,
            )
        menu.addSeparator()
        for panel_name, text, shortcut, icon in (
            ("sidebar", "Hide the page list", "Ctrl+B", "left-panel"),
            ("settings", "Hide the settings", "Ctrl+Shift+B", "right-panel"),
        ):
            action = self._add_command(
                menu, panel_name, text, self._window.update_panel_visibility, shortcut, icon=icon
            )
            action.setCheckable(True)
        theme_menu, group = menu.addMenu("&Theme"), QActionGroup(self)
        for mode, label in THEME_MODES.items():
            action = group.addAction(
                self._add_command(theme_menu, mode, label, partial(_set_theme_mode, mode))
            )
            action.setCheckable(True)
            action.setChecked(mode == get_theme().mode)
        size_menu, group = menu.addMenu("Text &size"), QActionGroup(self)
        for scale in TEXT_SCALES:
            label = f"{scale:.0%}"
            action = self._add_command(size_menu, f"text_{label}", label, partial(_set_text_scale, scale))
            group.addAction(action).setCheckable(True)
            action.setChecked(scale == get_theme().text_scale)

    def populate_recent_menu(self) -> None:
        self.recent_menu.clear()
        for path in get_recent_files():
            action = self.recent_menu.addAction(escape_mnemonics(f"{path.name}  ({path.parent})"))
            action.triggered.connect(lambda _=False, path=path: self._window.context.files.open_source(path))
        self.recent_menu.setEnabled(not self.recent_menu.isEmpty())

    def _update_commands(self) -> None:
        context, commands = self._context, self.commands
        project, undo_stack = context.document.project, context.document.undo_stack
        for key, enabled in {
            "save": project,
            "save_as": project,
            "export": context.document.run,
            "train": project and not context.jobs.is_training,
            "stop": context.jobs.foreground_job,
            "notes": project and project.notes,
        }.items():
            commands[key].setEnabled(bool(enabled))
        for key, name in (("undo", undo_stack.undo_description), ("redo", undo_stack.redo_description)):
            text = f"{key.capitalize()}: {name}" if name else key.capitalize()
            commands[key].setEnabled(name is not None)
            commands[key].setText(escape_mnemonics(text))
            commands[key].setToolTip(escape_tooltip(text))


def _set_text_scale(scale: float) -> None:
    open_preferences().setValue("text_scale", scale)
    get_theme().set_text_scale(scale)


def _set_theme_mode(mode: str) -> None:
    open_preferences().setValue("theme", mode)
    get_theme().set_mode(mode)
