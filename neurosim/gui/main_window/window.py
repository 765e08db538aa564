"""The main window: bars, sidebar, banners and the stack of pages."""

from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QResizeEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow, QSplitter, QStackedWidget

from neurosim.core.arrays import Indices
from neurosim.core.files import get_resource_path
from neurosim.data.table import Table
from neurosim.gui import dialogs
from neurosim.gui.context import WindowContext
from neurosim.gui.controllers.autosave import AutosaveManager
from neurosim.gui.controllers.files import PROJECT_SUFFIXES
from neurosim.gui.controllers.messages import Message
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.main_window.lesson_card import LessonCard
from neurosim.gui.main_window.manual import ManualDialog
from neurosim.gui.main_window.menus import Menus
from neurosim.gui.main_window.recovery_banner import RecoveryBanner
from neurosim.gui.main_window.sidebar import Sidebar
from neurosim.gui.main_window.status_bar import StatusBar
from neurosim.gui.main_window.tab_order import set_tab_order_from_layout
from neurosim.gui.main_window.top_bar import TopBar
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.preferences import open_preferences
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import Action, make_tool_button
from neurosim.gui.widgets.layout import make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.table_view import RowsCard

_PANEL_KEYS = ("sidebar", "settings")
_MIN_WIDE_LAYOUT_WIDTH = 1100


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        get_theme().set_mode(str(open_preferences().value("theme", "system")))
        get_theme().set_text_scale(cast(float, open_preferences().value("text_scale", 1.0, float)))
        self.context = context = WindowContext(self)
        self.document = context.document
        self.autosave_manager = AutosaveManager(context.document, context.jobs, context.messages)
        self.menus = Menus(self)
        self.top_bar = TopBar(context, self.menus.commands)
        self.sidebar, self.status_bar = Sidebar(context), StatusBar(context)
        self.message_banner, self.recovery_banner = (
            Banner(closable=True),
            RecoveryBanner(context, self.autosave_manager),
        )
        self.rows_card, self.lesson_card = RowsCard(), LessonCard(context)
        self.manual: ManualDialog | None = None
        self._pages: dict[PageKey, Page] = {}
        self._page_stack = QStackedWidget()
        self._is_close_confirmed = False
        self._build_layout()
        context.navigation.page_requested.connect(self._show_page)
        context.navigation.rows_requested.connect(self._show_rows)
        context.messages.message_posted.connect(self._show_message)
        context.document.project_replaced.connect(self._on_project_replaced)
        context.document.changed.connect(self._update_title)
        context.document.changed.connect(self.update_panel_visibility)
        get_theme().changed.connect(self._update_sidebar_width)
        self._restore_layout()
        self._update_title()
        context.navigation.navigate_to(PageKey.START)
        self.sidebar.page_list.setFocus()
        self.recovery_banner.show_next_orphan()

    def _build_layout(self) -> None:
        self.setWindowIcon(QIcon(str(get_resource_path("resources", "icons", "application.svg"))))
        self.setAcceptDrops(True)
        self.setMinimumSize(900, 480)
        self._drawer = make_frame(make_vbox(self.rows_card, margins=(14, 10, 14, 12)), "drawer")
        self.rows_card.header.addWidget(
            make_tool_button("close", "Close the list of rows", self._drawer.hide)
        )
        self._splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(self._page_stack)
        self._splitter.addWidget(self._drawer)
        self._splitter.setStretchFactor(0, 1)
        self._page_stack.setMinimumSize(200, 200)
        self._drawer.hide()
        for banner in (self.recovery_banner, self.message_banner):
            banner.setProperty("strip", True)
        # The current page holds these two frames.
        self._lesson_frame = make_frame(make_vbox(self.lesson_card))
        self._banner_frame = make_frame(make_vbox(self.recovery_banner, self.message_banner, gap=0))
        middle = make_hbox(self.sidebar, (self._splitter, 1), gap=0)
        self.setCentralWidget(make_frame(make_vbox(self.top_bar, (middle, 1), self.status_bar, gap=0)))

    def get_page(self, key: PageKey) -> Page:
        if key not in self._pages:
            page_class = getattr(import_module(f"neurosim.gui.pages.{key}.page"), f"{key.capitalize()}Page")
            self._pages[key] = page_class(self.context)
            self._page_stack.addWidget(self._pages[key])
        return self._pages[key]

    def update_panel_visibility(self) -> None:
        commands = self.menus.commands
        self.sidebar.setHidden(commands["sidebar"].isChecked())
        page = self.get_page(self.context.navigation.page_key)
        page.set_settings_visible(not commands["settings"].isChecked())
        commands["settings"].setEnabled(page.has_settings)

    def commit_pending_edit(self) -> None:
        """Commit the focused line edit, so that a command uses the displayed value."""
        if isinstance(field := self.focusWidget(), QLineEdit) and field.isModified():
            field.clearFocus()
            field.setFocus()

    def paste_clipboard(self) -> None:
        source = _extract_source(QApplication.clipboard().mimeData())
        if source is None:
            self.context.messages.show_status(
                "There are no cells to paste. Copy some in a spreadsheet first."
            )
        else:
            self._open_source(source)

    def show_export_dialog(self) -> None:
        from neurosim.gui.export_dialog import open_export_dialog

        open_export_dialog(self.context, self)

    def show_manual(self) -> None:
        self.manual = self.manual or ManualDialog(self)
        self.manual.show_topic(self.context.navigation.page_key)

    def show_notes(self) -> None:
        project = self.document.project
        title, _, body = (project.notes if project and not project.lesson else "").partition("\n")
        self.context.messages.show_message(title, detail=body.strip())
        self.lesson_card.show_lesson()

    def show_about(self) -> None:
        package_metadata = metadata.metadata("neurosim")
        self.context.messages.show_message(
            f"neurosim {package_metadata['Version']}", detail=f"{package_metadata['Summary']}."
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_sidebar_width()

    def _update_sidebar_width(self) -> None:
        self.sidebar.set_narrow(self.width() < _MIN_WIDE_LAYOUT_WIDTH * get_theme().text_scale)

    def focusNextPrevChild(self, forward: bool) -> bool:
        set_tab_order_from_layout(self)
        return super().focusNextPrevChild(forward)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.source() is None and _extract_source(event.mimeData()) is not None:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        if (source := _extract_source(event.mimeData())) is not None:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self._open_source(source)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.commit_pending_edit()
        if (
            not self._is_close_confirmed
            and self.context.jobs.is_writing
            and not self.context.jobs.find_job(JobKind.SAVE)
        ):
            event.ignore()
            if dialogs.ask_question(
                self, "An export is still being written.", "Closing cancels it.", {"Close anyway": True}
            ):
                self.context.files.confirm_unsaved_changes(self._close_confirmed)
        elif not self._is_close_confirmed and (self.document.is_modified or self.context.jobs.is_training):
            event.ignore()
            self.context.files.confirm_unsaved_changes(self._close_confirmed)
        else:
            self.release_resources()

    def release_resources(self) -> None:
        """Store the layout, cancel all jobs and delete the autosave, without confirmation."""
        settings = open_preferences()
        settings.setValue("geometry", self.saveGeometry())
        for key in _PANEL_KEYS:
            settings.setValue(f"hide_{key}", self.menus.commands[key].isChecked())
        self.hide()
        self.context.jobs.cancel_all_and_wait()
        self.autosave_manager.discard_autosave()
        self.recovery_banner.release_locks()

    def _close_confirmed(self) -> None:
        self._is_close_confirmed = True
        # Qt ignores a close from inside `closeEvent`.
        QTimer.singleShot(0, self, self.close)

    def _open_source(self, source: Path | str) -> None:
        is_project = isinstance(source, Path) and source.suffix.lower() in PROJECT_SUFFIXES
        page = self.get_page(self.context.navigation.page_key)
        if is_project or self.document.project is None or not page.handle_dropped_source(source):
            self.context.files.open_source(source)

    def _restore_layout(self) -> None:
        settings = open_preferences()
        geometry = settings.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(QSize(1366, 768).boundedTo(self.screen().availableSize() - QSize(0, 40)))
        for key in _PANEL_KEYS:
            self.menus.commands[key].setChecked(bool(settings.value(f"hide_{key}", False, bool)))

    def _show_page(self, key: PageKey) -> None:
        page = self.get_page(key)
        if page is not self._page_stack.currentWidget():
            self._drawer.hide()
            # Qt would move the focus from a hidden page to the first button of the top bar.
            if self._page_stack.isAncestorOf(self.focusWidget() or self):
                self.sidebar.page_list.setFocus()
        self.update_panel_visibility()
        if self._banner_frame.parent() is not page:
            page.banner_layout.addWidget(self._banner_frame)
            page.lesson_layout.addWidget(self._lesson_frame)
            self._banner_frame.show()
            self._lesson_frame.show()
        self._page_stack.setCurrentWidget(page)

    def _show_rows(self, table: Table, row_indices: Indices, title: str) -> None:
        self.rows_card.show_rows(table, row_indices, title)
        if self._drawer.isHidden():
            self._drawer.show()
            height = min(self._splitter.height() // 3, 122 + 26 * len(row_indices))
            self._splitter.setSizes([self._splitter.height() - height, height])

    def _show_message(self, message: Message) -> None:
        def run_action(action: Action) -> None:
            self.message_banner.hide()
            action()

        actions = {text: partial(run_action, action) for text, action in message.actions.items()}
        self.message_banner.set_message(message.text, message.severity, actions, message.detail)

    def _on_project_replaced(self) -> None:
        self._drawer.hide()
        self.rows_card.view.set_table(Table(()))
        self.show_notes()

    def _update_title(self) -> None:
        name = self.document.name.replace("[*]", "[*][*]")
        self.setWindowTitle(f"{name}[*] – neurosim" if name else "neurosim[*]")
        self.setWindowModified(self.document.is_modified)


def _extract_source(mime_data: QMimeData | None) -> Path | str | None:
    if mime_data is None:
        return None
    if mime_data.hasUrls():
        return next((Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()), None)
    return mime_data.text() if mime_data.text().strip() else None
