"""State of the open project: the undo stack, the file path and the modified flag."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal, SignalInstance

from neurosim.core.errors import UserError
from neurosim.data.dataset import Dataset
from neurosim.gui.undo_stack import UndoStack
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.settings.spec import get_setting_specs


class Document(QObject):
    """The open project, its undo stack and its modified flag."""

    # `project` has a new value.
    changed = Signal()
    # `open_project` emits `project_closing`, `project_replaced`, `changed` and `project_opened`, in order.
    project_closing = Signal()
    project_replaced = Signal()
    project_opened = Signal()
    project_saved = Signal()
    # An edit was added to the undo stack, or was rejected with the given `UserError`.
    edit_applied = Signal()
    edit_rejected = Signal(object)
    # The description of the edit that was undone or redone.
    edit_undone = Signal(str)
    edit_redone = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.undo_stack: UndoStack[Project | None] = UndoStack(None)
        self.path: Path | None = None
        # Undo stack entries at which the project has no unsaved changes.
        self._clean_entries: list[object] = [self.undo_stack.current_entry]

    @property
    def project(self) -> Project | None:
        return self.undo_stack.state

    @property
    def run(self) -> Run | None:
        return self.project.current_run if self.project else None

    @property
    def is_modified(self) -> bool:
        """Whether the project has unsaved changes."""
        return not any(self.undo_stack.current_entry is entry for entry in self._clean_entries)

    @property
    def name(self) -> str:
        if self.path is not None or self.project is None:
            return self.path.stem if self.path else ""
        dataset = self.project.dataset
        return Path(dataset.name).stem if dataset.source else dataset.name

    def open_project(
        self, project: Project | None, path: Path | None = None, is_modified: bool = False
    ) -> None:
        """Replace the project without confirmation, which is the task of `FileController`."""
        self.project_closing.emit()
        self.undo_stack, self.path = UndoStack(project), path
        self._clean_entries = [] if is_modified else [self.undo_stack.current_entry]
        self.project_replaced.emit()
        self.changed.emit()
        self.project_opened.emit()

    def mark_saved(self, undo_entry: object, path: Path) -> None:
        """Mark `undo_entry`, the entry that was current when saving started, as saved to `path`."""
        self._clean_entries, self.path = [undo_entry], path
        self.project_saved.emit()
        self.changed.emit()

    def edit_project(
        self, description: str, transform: Callable[[Project], Project], merge_key: object = None
    ) -> bool:
        """Apply `transform` as one undo entry with a `description` such as "Leave out 3 rows".

        If it raises `UserError`, emit `edit_rejected` and return False. Consecutive edits with the same
        `merge_key` merge into one entry until `end_merge` is called.
        """
        if self.project is None:
            return False
        succeeded = False
        try:
            new_project = transform(self.project)
            if new_project is not self.project:
                self._push_project(description, new_project, merge_key)
                self.edit_applied.emit()
            succeeded = True
        except UserError as error:
            self.edit_rejected.emit(error)
        # Also emitted after a rejected edit, so that controls revert to the project's values.
        self.changed.emit()
        return succeeded

    def edit_dataset(
        self, description: str, transform: Callable[[Dataset], Dataset], merge_key: object = None
    ) -> bool:
        return self.edit_project(
            description, lambda project: project.with_dataset(transform(project.dataset)), merge_key
        )

    def update_settings(
        self, merge_key: object = None, project_field: str = "settings", **changes: Any
    ) -> bool:
        """Apply `changes` to the settings dataclass in the `Project` field named `project_field`."""
        if self.project is None:
            return False
        current_settings = getattr(self.project, project_field)
        changed_names = [name for name, value in changes.items() if getattr(current_settings, name) != value]
        if not changed_names:
            return True
        label = (
            get_setting_specs(current_settings.__class__)[changed_names[0]].label
            if len(changed_names) == 1
            else "Settings"
        )

        def apply_changes(project: Project) -> Project:
            if project_field == "settings":
                return project.with_settings(**changes)
            return replace(project, **{project_field: replace(current_settings, **changes)})

        return self.edit_project(f"Change {label[0].lower()}{label[1:]}", apply_changes, merge_key)

    def end_merge(self) -> None:
        self.undo_stack.end_merge()

    def undo_edit(self) -> None:
        self._move_in_undo_stack(-1, self.edit_undone, self.undo_stack.undo_description)

    def redo_edit(self) -> None:
        self._move_in_undo_stack(1, self.edit_redone, self.undo_stack.redo_description)

    def amend_history(self, transform: Callable[[Project], Project]) -> None:
        """Apply `transform` to every undo entry, without adding one or marking the project modified."""
        self.undo_stack.amend_states(lambda project: project and transform(project))
        self.changed.emit()

    def attach_results(self, run: Run, **results: Any) -> None:
        """Store `results` computed from `run` in the `Run` fields of the same names."""
        attach_once = cache(
            lambda stored_run: (
                replace(stored_run, **results)
                if stored_run.model is run.model
                and stored_run.effective_experiment.metric is run.effective_experiment.metric
                else stored_run
            )
        )
        self.amend_history(lambda project: replace(project, runs=tuple(map(attach_once, project.runs))))

    def add_run(self, run: Run, restore: bool = False) -> None:
        """Add `run` as the current run. If `restore`, also adopt its dataset and settings."""
        assert self.project is not None
        number = self.project.next_number
        new_project = self.project.with_run(run)
        self._push_project(f"Add run {number}", new_project.with_restored_run() if restore else new_project)
        self.changed.emit()

    def restore_run(self, number: int | None = None) -> None:
        """Make run `number` (default: the current run) current and restore its dataset and settings."""
        if self.project is not None and (number := number or self.project.current_number):
            run = self.project.get_run(number)
            if run is not self.run or run.requested_experiment is not self.project.experiment:
                was_modified = self.is_modified
                self._push_project(
                    f"Go back to run {number}", self.project.with_restored_run(number), "restore"
                )
                # Switching between saved runs does not count as a modification.
                self._clean_entries += [] if was_modified else [self.undo_stack.current_entry]
                self.edit_applied.emit()
                self.changed.emit()

    def _push_project(self, description: str, project: Project, merge_key: object = None) -> None:
        previous_project, number = self.project, project.next_number
        self.undo_stack.push_state(description, project, merge_key)
        if previous_project is not None and number > previous_project.next_number:
            # Run numbers must not be reused after an undo.
            self.undo_stack.amend_states(lambda state: state and replace(state, next_number=number))

    def _move_in_undo_stack(self, offset: int, signal: SignalInstance, description: str | None) -> None:
        if description is not None:
            self.undo_stack.move_index(offset)
            self.changed.emit()
            signal.emit(description)
