"""Viewer for the bundled Markdown manual."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeySequence,
    QShortcut,
    QTextBlock,
    QTextBlockFormat,
    QTextCursor,
    QTextDocument,
    QTextFrameFormat,
    QTextTable,
)
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QTextBrowser, QWidget

from neurosim.core.files import get_resource_path
from neurosim.core.formatting import format_count
from neurosim.gui.page_registry import PAGES
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.layout import make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label

_IMAGE_WIDTH = 680


def _get_topic_path(key: str) -> Path:
    return get_resource_path("docs", "manual", f"{key}.md")


def _list_topics() -> list[str]:
    available_keys = sorted(path.stem for path in get_resource_path("docs", "manual").glob("*.md"))
    return [key for key in PAGES if key in available_keys] + [
        key for key in available_keys if key not in PAGES
    ]


class _ManualBrowser(QTextBrowser):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Manual")
        self.setObjectName("manual")
        self.setOpenExternalLinks(True)
        self.document().setDocumentMargin(18)
        self.sourceChanged.connect(self._format_document)

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(kind, name)
        image = QImage(self.source().resolved(QUrl(name)).toLocalFile())
        image.setDevicePixelRatio(max(1.0, image.width() / _IMAGE_WIDTH))
        if image.devicePixelRatio() > (ratio := self.devicePixelRatioF()):
            smooth = Qt.TransformationMode.SmoothTransformation
            image = image.scaledToWidth(round(_IMAGE_WIDTH * ratio), smooth)
            image.setDevicePixelRatio(ratio)
        return image

    def _format_document(self) -> None:
        """Add paragraph spacing and table borders, which Qt's Markdown renderer omits."""
        block = self.document().begin()
        while block.isValid():
            _set_block_spacing(block)
            block = block.next()
        for frame in self.document().rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                table_format = frame.format()
                table_format.setCellPadding(5)
                table_format.setBorder(1)
                table_format.setBorderCollapse(True)
                table_format.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
                table_format.setBorderBrush(QColor(get_theme().colors.border))
                table_format.setTopMargin(8)
                table_format.setBottomMargin(8)
                frame.setFormat(table_format)


def _set_block_spacing(block: QTextBlock) -> None:
    cursor, block_format = QTextCursor(block), QTextBlockFormat()
    if cursor.currentTable() is None and not block.blockFormat().nonBreakableLines():
        block_format.setTopMargin(18 if block.blockFormat().headingLevel() > 1 else 2)
        block_format.setBottomMargin(4 if block.textList() else 9)
        block_format.setLineHeight(3, QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value)
        cursor.mergeBlockFormat(block_format)


class ManualDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("neurosim manual")
        self.resize(940, min(680, parent.height()))
        self._topic_keys = _list_topics()
        self.topics, self.browser = QListWidget(), _ManualBrowser()
        self.topics.setAccessibleName("Topics")
        self._topic_texts = [_get_topic_path(key).read_text(encoding="utf-8") for key in self._topic_keys]
        self.topics.addItems([text.partition("\n")[0].removeprefix("# ") for text in self._topic_texts])
        self.topics.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.search_field, self.search_status = QLineEdit(), Label(role="caption", wrap=True)
        self.search_field.setAccessibleName("Search the manual")
        self.search_field.setPlaceholderText("Search")
        self.search_field.setClearButtonEnabled(True)
        self.search_field.textChanged.connect(self._filter_topics)
        self.search_field.returnPressed.connect(self._select_next_match)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search_field.setFocus)
        self.search_status.hide()
        for index in range(self.topics.count()):
            self.topics.item(index).setSizeHint(QSize(0, 28))
        sidebar = make_frame(
            make_vbox(self.search_field, self.search_status, self.topics, gap=6, margins=8), "sidebar"
        )
        sidebar.setFixedWidth(round(180 * get_theme().text_scale))
        self.setLayout(make_hbox(sidebar, (self.browser, 1), gap=0))
        self.topics.currentRowChanged.connect(self._load_topic)
        self.browser.sourceChanged.connect(self._select_topic)
        get_theme().changed.connect(self.browser.reload)

    def show_topic(self, key: str) -> None:
        self.search_field.clear()
        self._load_topic(self._topic_keys.index(key) if key in self._topic_keys else 0)
        self.show()
        self.activateWindow()
        self.browser.setFocus()

    def _load_topic(self, index: int) -> None:
        if index >= 0:
            self.browser.setSource(QUrl.fromLocalFile(_get_topic_path(self._topic_keys[index])))
            self.browser.moveCursor(QTextCursor.MoveOperation.Start)
            self.browser.find(self._query)

    @property
    def _query(self) -> str:
        return " ".join(self.search_field.text().split())

    def _list_matching_indices(self) -> list[int]:
        query = self._query.lower()
        return [i for i, text in enumerate(self._topic_texts) if query in " ".join(text.lower().split())]

    def _filter_topics(self) -> None:
        """List only the topics that contain the query, and select the first match."""
        indices, current_index = self._list_matching_indices(), self.topics.currentRow()
        for index in range(self.topics.count()):
            self.topics.setRowHidden(index, index not in indices)
        hint = " Enter finds the next match." if indices else ""
        self.search_status.set_message(
            f"In {format_count(len(indices), 'topic')}.{hint}" if self._query else ""
        )
        if indices and self._query:
            self._load_topic(current_index if current_index in indices else indices[0])

    def _select_next_match(self) -> None:
        if self._query and not self.browser.find(self._query) and (indices := self._list_matching_indices()):
            self._load_topic(
                next((index for index in indices if index > self.topics.currentRow()), indices[0])
            )

    def _select_topic(self, source: QUrl) -> None:
        key = source.fileName().removesuffix(".md")
        with QSignalBlocker(self.topics):
            self.topics.setCurrentRow(self._topic_keys.index(key) if key in self._topic_keys else -1)
