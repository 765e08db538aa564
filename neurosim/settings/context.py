"""The arguments that the callbacks of a `SettingSpec` receive."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

from neurosim.data.dataset import Dataset
from neurosim.data.splits import SplitMethod
from neurosim.data.table import Column
from neurosim.engine.fit_request import Objective, TrainingConfig
from neurosim.interpreters import Interpreter

if TYPE_CHECKING:
    from neurosim.settings.settings import Settings


class ExperimentView(Protocol):
    """The members of `project.Experiment` that callbacks may use; this package cannot import that class."""

    @property
    def dataset(self) -> Dataset: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def is_time_ordered(self) -> bool: ...
    @property
    def time_order_column(self) -> Column | None: ...
    @property
    def is_classification(self) -> bool: ...
    @property
    def inputs(self) -> tuple[Column, ...]: ...
    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def output_count(self) -> int: ...
    @property
    def parameter_count(self) -> int: ...
    @property
    def output_activation(self) -> str: ...
    @property
    def measure(self) -> str: ...
    @property
    def split_method(self) -> SplitMethod: ...
    @property
    def training_config(self) -> TrainingConfig: ...
    @property
    def interpreter(self) -> Interpreter | None: ...
    def build_interpreter(self) -> Interpreter: ...
    def build_objective(self, interpreter: Interpreter | None) -> Objective: ...
    def with_settings(self, settings: Settings) -> Self: ...


@dataclass(frozen=True)
class FitContext:
    """The properties of one fit that can differ from those of the whole experiment."""

    row_count: int
    # None means the experiment's own value.
    output_count: int | None = None
    interpreter: Interpreter | None = None
