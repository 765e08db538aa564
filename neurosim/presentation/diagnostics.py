"""The `Diagnostic` type and its codes, shared by the GUI, the CLI and the report."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class DiagnosticCode(StrEnum):
    """Identifies a diagnostic. The values are public: JSON output lists them as `findings` and `case`."""

    # Test results of a run
    SCORE = "score"
    UNTESTED = "untested"
    NO_SIGNAL = "no signal"
    USEFUL = "useful"
    POSSIBLE_GAIN = "possible gain"
    NO_GAIN = "no gain"
    OVERFITTING = "memorizing"
    UNDERFITTING = "too simple"
    CLASS_IMBALANCE = "imbalance"
    # Validity of the test
    TEMPORAL_INTERPOLATION = "between dates"
    DATE_ONLY = "date only"
    DRIFT = "drift"
    REPEATED_MEASUREMENTS = "repeated measurements"
    SAME_ENTITIES = "same entities"
    TARGET_LEAKAGE = "leak"
    UNSEEN_CLASSES = "unseen classes"
    RARE_CLASSES = "rare classes"
    DUPLICATE_TEST_ROWS = "repeated rows"
    SELECTION_BIAS = "after search"
    # Training
    INCOMPLETE = "incomplete"
    DIVERGED = "diverged"
    NOT_CONVERGED = "unfinished"
    LAST_WEIGHTS = "last weights"
    EARLY_STOPPING = "stopped early"
    TRAINING_IN_PROGRESS = "live"
    EDITED = "edited"
    # Search and comparison
    SEARCH = "search"
    NOT_COMPARABLE = "not comparable"
    TIE = "tie"
    BETTER = "better"
    # Forecasting
    RELATIVE_VARIANCE = "relative variance"
    INTERVAL_COVERAGE = "ranges"
    # Inspection and pruning
    IMPORTANCE = "importance"
    NO_IMPORTANCE = "no importance"
    IMPORTANCE_UNMEASURED = "unmeasured"
    EFFECT = "effect"
    SHAPLEY_VALUES = "shapley values"
    PRUNED = "simplified"
    PRUNING_IN_PROGRESS = "working"
    TOO_COMPLEX = "too complex"
    # Lipschitz analysis
    CONFLICTS = "conflicts"
    UNDEFINED_CONSTANT = "undefined"
    ARCHITECTURE_BOUND = "ceiling"
    NOT_RULED_OUT = "not_ruled_out"
    SMOOTHER = "smoother"
    STEEP_ENOUGH = "steep_enough"
    UNDECIDED = "undecided"


class Severity(StrEnum):
    GOOD = "good"
    NEUTRAL = "neutral"
    WARNING = "warning"


class ActionKind(StrEnum):
    """What follows a change of settings. The value of a SHOW member is the key of a page."""

    APPLY = "apply"
    TRAIN = "train"
    SEARCH_SIZE = "search"
    SHOW_DATA = "data"
    SHOW_EXPLAIN = "explain"
    SHOW_PREDICT = "predict"


@dataclass(frozen=True)
class SuggestedAction:
    """Apply `changes` to the settings, then perform `action`."""

    label: str
    action: ActionKind
    changes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Diagnostic:
    code: DiagnosticCode
    message: str
    # The rule that triggered the diagnostic, with its technical name.
    explanation: str
    severity: Severity = Severity.NEUTRAL
    suggested_action: SuggestedAction | None = None
    # Repeats the test under another assumption about new rows. It is offered, but not recommended.
    alternative_action: SuggestedAction | None = None


SEARCH_SIZE_ACTION = SuggestedAction("Find a good size", ActionKind.SEARCH_SIZE)
