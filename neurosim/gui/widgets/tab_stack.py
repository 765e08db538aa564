"""A stack of views whose tab bar can be placed anywhere in a layout."""

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget


class TabStack(QStackedWidget):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.tab_bar = QTabBar()
        self.tab_bar.setExpanding(False)
        self.tab_bar.setAccessibleName(accessible_name)
        self.tab_bar.currentChanged.connect(self.setCurrentIndex)
        self.currentChanged.connect(self.tab_bar.setCurrentIndex)

    def add_tab(self, view: QWidget, title: str) -> None:
        self.tab_bar.addTab(title)
        self.addWidget(view)

    def set_tab_visible(self, view: QWidget, is_visible: bool) -> None:
        index = self.indexOf(view)
        if self.tab_bar.isTabVisible(index) != is_visible:
            self.tab_bar.setTabVisible(index, is_visible)
