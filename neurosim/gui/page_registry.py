"""Keys, titles and icons of the pages. Page `key` is the class `<Key>Page` in `pages/<key>/page.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto

from neurosim.project.experiment import Experiment
from neurosim.settings.conditions import predicts_classes


class PageKey(StrEnum):
    """Identifier of a page. The value names its package and its manual topic."""

    START = auto()
    DATA = auto()
    NETWORK = auto()
    INTERPRETER = auto()
    TRAIN = auto()
    TEST = auto()
    TUNE = auto()
    ANALYSIS = auto()
    EXPLAIN = auto()
    PREDICT = auto()
    FORECAST = auto()
    DECIDE = auto()
    COMPARE = auto()


@dataclass(frozen=True)
class PageSpec:
    title: str
    icon: str
    shortcut: str = ""
    # The heading above the page in the sidebar.
    group: str = ""
    # Replaces `title` in a narrow sidebar.
    short_title: str = ""
    # Whether the page serves the experiment's task. The sidebar dims it otherwise.
    applies_when: Callable[[Experiment], bool] = lambda experiment: True


# In sidebar order. The Compare page is opened from the run list.
PAGES = {
    PageKey.START: PageSpec("Start", "home", "Alt+Home"),
    PageKey.DATA: PageSpec("Data", "data", "Ctrl+1", "Build"),
    PageKey.NETWORK: PageSpec("Network", "network", "Ctrl+2", "Build"),
    PageKey.INTERPRETER: PageSpec("Interpreter", "interpreter", "Ctrl+3", "Build"),
    PageKey.TRAIN: PageSpec("Train", "train", "Ctrl+4", "Build"),
    PageKey.TEST: PageSpec("Test", "test", "Ctrl+5", "Evaluate"),
    PageKey.TUNE: PageSpec("Tune", "tune", "Ctrl+6", "Evaluate"),
    PageKey.ANALYSIS: PageSpec(
        "Lipschitz analysis", "analysis", "Ctrl+7", "Evaluate", short_title="Lipschitz"
    ),
    PageKey.EXPLAIN: PageSpec("Explain", "explain", "Ctrl+8", "Use"),
    PageKey.PREDICT: PageSpec("Predict", "predict", "Ctrl+9", "Use"),
    PageKey.FORECAST: PageSpec(
        "Forecast", "forecast", "Ctrl+0", "Use", applies_when=lambda experiment: experiment.settings.forecast
    ),
    PageKey.DECIDE: PageSpec("Decide", "decide", "", "Use", applies_when=predicts_classes),
    PageKey.COMPARE: PageSpec("Compare", "compare"),
}
SIDEBAR_PAGE_KEYS = [key for key in PAGES if key != PageKey.COMPARE]
