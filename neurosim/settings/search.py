"""Configuration, candidates and result of the hyperparameter search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from neurosim.analysis.metrics import METRICS, Metric, get_default_metric
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.settings.settings import Settings
from neurosim.settings.spec import ValidatedSettings, define_setting

MAX_CANDIDATES = 1000
SEARCHED_SETTINGS = ("hidden", "weight_decay")
_DEFAULT_DECAYS = (0.0, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


class SearchKind(StrEnum):
    SIZE = "size"
    DECAY = "decay"
    AUTOMATIC = "automatic"


class SelectionMethod(StrEnum):
    """The inner split on which candidates are ranked."""

    KFOLD = "kfold"
    VALIDATION = "validation"


# fmt: off
@dataclass(frozen=True)
class SearchConfig(ValidatedSettings):
    kind: str = define_setting(
        "size", "Search for", "Which setting the search varies. The others stay as they are.",
        str, "tune", is_advanced=False,
        choices={"size": "Hidden size", "decay": "Weight decay", "automatic": "Depth, width and decay"})
    smallest: int = define_setting(
        2, "From", "The fewest hidden neurons to try.",
        int, "tune", is_advanced=False, minimum=1, maximum=4096,
        applies_when=lambda search: search.kind == SearchKind.SIZE)
    largest: int = define_setting(
        20, "To", "The most hidden neurons to try.",
        int, "tune", is_advanced=False, minimum=1, maximum=4096,
        applies_when=lambda search: search.kind == SearchKind.SIZE)
    step: int = define_setting(
        1, "Step", "The neurons added from one candidate to the next.", int, "tune", minimum=1, maximum=4096,
        applies_when=lambda search: search.kind == SearchKind.SIZE)
    decays: tuple[float, ...] = define_setting(
        _DEFAULT_DECAYS, "Decay values", "The weight decays to try.",
        float, "tune", is_sequence=True, minimum=0, maximum=1e6,
        applies_when=lambda search: search.kind == SearchKind.DECAY)
    selection: str = define_setting(
        "kfold", "Choose by", "K-fold is steadier; a single validation set is quicker.",
        str, "tune", choices={"kfold": "K-fold", "validation": "Validation error"})
    inner_folds: int | None = define_setting(
        None, "Folds (K)", "How many folds rank the candidates. Automatic uses those of the Test page.",
        int, "tune", is_advanced=False, minimum=2, maximum=100_000, none_label="Automatic",
        applies_when=lambda search: search.selection == SelectionMethod.KFOLD)
    give_up_after: int | None = define_setting(
        None, "End after no gain in", "Ends the search after this many candidates in a row bring no gain.",
        int, "tune", minimum=1, maximum=MAX_CANDIDATES, none_label="Try all")
    budget: float = define_setting(
        60.0, "Time budget (s)", "About how long the search over depth, width and decay may take.",
        float, "tune", minimum=1, maximum=86400,
        applies_when=lambda search: search.kind == SearchKind.AUTOMATIC)
# fmt: on

    @property
    def time_limit(self) -> float:
        """The time limit in seconds. Only the automatic search applies `budget`."""
        return self.budget if self.kind == SearchKind.AUTOMATIC else math.inf


@dataclass(frozen=True)
class Candidate:
    hidden: tuple[int, ...]
    decay: float | None
    # Errors of the search's metric. `error` is the selection criterion, so the best one is optimistic.
    training_error: float = float("nan")
    error: float = float("nan")
    standard_error: float = float("nan")

    @property
    def architecture_label(self) -> str:
        return "-".join(map(str, self.hidden)) or "none"

    @property
    def label(self) -> str:
        shape = (
            f"{self.architecture_label} neuron{'s' * (self.hidden != (1,))}"
            if self.hidden
            else "no hidden layer"
        )
        return shape if self.decay is None else f"{shape}, decay {format_number(self.decay)}"

    @property
    def complexity(self) -> tuple[int, int, float]:
        return sum(self.hidden), len(self.hidden), -(self.decay or 0)

    @property
    def changes(self) -> dict[str, Any]:
        """The values of the searched settings, by setting name."""
        return dict(zip(SEARCHED_SETTINGS, self.key, strict=True))

    @property
    def key(self) -> tuple[Any, ...]:
        """The values of `SEARCHED_SETTINGS`, which identify the candidate."""
        return self.hidden, self.decay

    def apply_to(self, settings: Settings) -> Settings:
        return replace(settings, **self.changes)


@dataclass(frozen=True)
class SearchResult:
    """Candidates with their selection errors; also `Progress.partial` during a search."""

    config: SearchConfig
    candidates: tuple[Candidate, ...]
    planned_count: int
    is_complete: bool = True
    # The key in `METRICS` of the candidates' errors; None for the default metric of the task.
    metric_key: str | None = None

    def get_metric(self, is_classification: bool) -> Metric:
        return METRICS[self.metric_key] if self.metric_key else get_default_metric(is_classification)

    @property
    def best(self) -> Candidate:
        return select_best_candidate(self.candidates)

    @property
    def simplest(self) -> Candidate:
        """The simplest candidate within one standard error of the best (the one-standard-error rule)."""
        limit = self.best.error + self.best.standard_error
        close = [candidate for candidate in self.candidates if candidate.error <= limit]
        return min(close or [self.best], key=lambda candidate: candidate.complexity)


def get_searched_values(settings: Settings) -> dict[str, Any]:
    """Return the values in `settings` of the settings that a search varies, like `Candidate.changes`."""
    return {name: getattr(settings, name) for name in SEARCHED_SETTINGS}


def select_best_candidate(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate with the lowest error; ties, up to rounding, go to the simplest."""
    min_error = min(candidate.error for candidate in candidates)
    tied = [candidate for candidate in candidates if not candidate.error > min_error + 1e-12 * abs(min_error)]
    return min(tied, key=lambda candidate: candidate.complexity)


def count_candidates_until_early_stop(candidates: Sequence[Candidate], patience: int | None) -> int | None:
    """Return the count at which `patience` consecutive candidates have not lowered the error.

    Return None if that never happens or `patience` is None.
    """
    best_index = 0
    for index, candidate in enumerate(candidates):
        if candidate.error < candidates[best_index].error:
            best_index = index
        if patience is not None and index - best_index >= patience:
            return index + 1
    return None


def list_candidates(search: SearchConfig, settings: Settings, hidden: tuple[int, ...]) -> list[Candidate]:
    """Return the candidates in evaluation order. `hidden` is the resolved value of `settings.hidden`."""
    if search.kind == SearchKind.SIZE:
        sizes = range(search.smallest, search.largest + 1, search.step)
        if not sizes:
            raise UserError(
                f"There are no sizes from {search.smallest} up to {search.largest}. Put the smaller first."
            )
        candidates = [Candidate((size,), settings.weight_decay) for size in sizes]
    elif search.kind == SearchKind.DECAY:
        if not search.decays:
            raise UserError("Give at least one value of weight decay to try.")
        candidates = [Candidate(hidden, value) for value in sorted(set(search.decays))]
    else:
        # The most promising candidates come first, because the time budget may truncate the list.
        shapes = [hidden, (16,), (4,), (32, 32), (64,), (64, 64), (16, 16), (32, 32, 32), (128, 128), (8,)]
        decays = [None, 1e-3, 1e-4, 1e-2]
        ranked = sorted((i + 2 * j, i, j) for i in range(len(shapes)) for j in range(len(decays)))
        candidates = list(dict.fromkeys(Candidate(shapes[i], decays[j]) for _, i, j in ranked))
    if len(candidates) > MAX_CANDIDATES:
        raise UserError(f"A search can try up to {MAX_CANDIDATES:,} candidates. Use a larger step.")
    return candidates
