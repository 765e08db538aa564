"""Dataset edits, which run in a worker thread for large tables."""

from collections.abc import Callable, Sequence

from neurosim.core.formatting import format_count
from neurosim.core.progress import wrap_blocking_call
from neurosim.data.dataset import Dataset, Role
from neurosim.data.editing import with_column_types, with_roles
from neurosim.data.table import ColumnType
from neurosim.gui.context import WindowContext

_MAX_SYNCHRONOUS_CELL_COUNT = 100_000


def change_dataset(context: WindowContext, name: str, change: Callable[[Dataset], Dataset]) -> None:
    """Apply `change` to the dataset as one undo step called `name`."""
    if context.document.project is None:
        return
    old_dataset = context.document.project.dataset
    if old_dataset.table.row_count * len(old_dataset.table.columns) <= _MAX_SYNCHRONOUS_CELL_COUNT:
        context.document.edit_dataset(name, change)
        return

    def on_result(new_dataset: Dataset) -> None:
        if context.document.project is not None and context.document.project.dataset is old_dataset:
            context.document.edit_dataset(name, lambda _: new_dataset)
        else:
            change_dataset(context, name, change)

    def on_error(error: Exception) -> None:
        context.messages.report_error(error)
        context.document.changed.emit()

    context.jobs.start_job(
        name, wrap_blocking_call(name, lambda: change(old_dataset)), on_result, on_error=on_error
    )


def set_role(context: WindowContext, names: Sequence[str], role: Role) -> None:
    title = f"Change the role of {format_count(len(names), 'column')}"
    change_dataset(context, title, lambda dataset: with_roles(dataset, names, role))


def set_column_type(context: WindowContext, names: Sequence[str], column_type: ColumnType) -> None:
    title = f"Change the type of {format_count(len(names), 'column')}"
    change_dataset(context, title, lambda dataset: with_column_types(dataset, names, column_type))
