"""A cache for values derived from a run's model and test, which live settings do not change."""

from collections.abc import Callable
from weakref import WeakKeyDictionary, ref

from neurosim.project.model import Model
from neurosim.project.run import Run


class ModelCache[T]:
    """Holds one value per model until the model is freed. A value must not reference its model."""

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[Model, tuple[Callable[[], object], T]] = WeakKeyDictionary()

    def get_value(self, run: Run) -> T | None:
        entry = self._entries.get(run.model)
        return entry[1] if entry and entry[0]() is (run.out_of_fold or run.split) else None

    def set_value(self, run: Run, value: T) -> T:
        self._entries[run.model] = ref(run.out_of_fold or run.split), value
        return value
