"""The sidebar's list of pages, in groups."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from neurosim.gui.context import WindowContext
from neurosim.gui.icons import make_icon
from neurosim.gui.page_registry import PAGES, SIDEBAR_PAGE_KEYS, PageKey
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import set_accessible_text
from neurosim.gui.widgets.text import Label

# Pixels of an item beyond the height of its text.
_MIN_ITEM_PADDING, _MAX_ITEM_PADDING = 5, 16


class PageList(QListWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self.setObjectName("pageList")
        set_accessible_text(self, "Pages")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(QSize(23, 18))
        self.page_items: dict[PageKey, QListWidgetItem] = {}
        group = ""
        for key in SIDEBAR_PAGE_KEYS:
            if PAGES[key].group != group:
                self._add_heading(group := PAGES[key].group)
            self.page_items[key] = QListWidgetItem(PAGES[key].title, self)
        self._dimmed_keys: set[PageKey] = set()
        self.currentItemChanged.connect(self._navigate_to_item)
        context.navigation.page_requested.connect(self._select_page)
        context.document.changed.connect(self._update_dimmed_keys)
        get_theme().changed.connect(self._update_colors)
        self._update_colors()

    def set_narrow(self, is_narrow: bool) -> None:
        for key, item in self.page_items.items():
            item.setText((PAGES[key].short_title if is_narrow else "") or PAGES[key].title)

    def fit_to_height(self, max_height: int) -> None:
        """Space the items to fill up to `max_height`. The list scrolls if their minimum exceeds that."""
        text_height = self.fontMetrics().height()
        padding = min(max(max_height // self.count() - text_height, _MIN_ITEM_PADDING), _MAX_ITEM_PADDING)
        for index in range(self.count()):
            self.item(index).setSizeHint(QSize(0, text_height + padding))
        self.setFixedHeight(min((text_height + padding) * self.count(), max_height) + 4)

    def _add_heading(self, text: str) -> None:
        item, label = QListWidgetItem(self), Label(text, "caption")
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        label.setAlignment(Qt.AlignmentFlag.AlignBottom)
        self.setItemWidget(item, label)

    def _navigate_to_item(self, current_item: QListWidgetItem | None) -> None:
        for key, item in self.page_items.items():
            if item is current_item:
                self._context.navigation.navigate_to(key)

    def _select_page(self, key: PageKey) -> None:
        with QSignalBlocker(self):
            self.setCurrentRow(self.row(self.page_items[key]) if key in self.page_items else -1)

    def _update_dimmed_keys(self) -> None:
        project = self._context.document.project
        keys = {key for key in self.page_items if project and not PAGES[key].applies_when(project.experiment)}
        if keys != self._dimmed_keys:
            self._dimmed_keys = keys
            self._update_colors()

    def _update_colors(self) -> None:
        colors = get_theme().colors
        for key, item in self.page_items.items():
            is_dimmed = key in self._dimmed_keys
            item.setIcon(make_icon(PAGES[key].icon, "faint" if is_dimmed else "muted", has_padding=True))
            item.setForeground(QColor(colors.faint if is_dimmed else colors.text))
            item.setToolTip("Does not apply to this task." if is_dimmed else "")
