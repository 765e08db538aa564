"""Undo and redo over immutable states."""

from collections.abc import Callable
from dataclasses import dataclass

MAX_UNDO_COUNT = 100


@dataclass(eq=False)
class UndoEntry[State]:
    description: str
    state: State


class UndoStack[State]:
    def __init__(self, state: State) -> None:
        self._entries = [UndoEntry("", state)]
        self._index = 0
        self._merge_key: object = None

    @property
    def current_entry(self) -> UndoEntry[State]:
        return self._entries[self._index]

    @property
    def state(self) -> State:
        return self.current_entry.state

    @property
    def undo_description(self) -> str | None:
        return self._entries[self._index].description if self._index else None

    @property
    def redo_description(self) -> str | None:
        return self._entries[self._index + 1].description if self._index + 1 < len(self._entries) else None

    def push_state(self, description: str, state: State, merge_key: object = None) -> None:
        """Push `state`. Consecutive pushes with the same `merge_key` (a drag) merge into one entry."""
        should_merge = merge_key is not None and merge_key == self._merge_key
        retained_entries = self._entries[: self._index if should_merge else self._index + 1]
        self._entries = [*retained_entries[-MAX_UNDO_COUNT:], UndoEntry(description, state)]
        self._index, self._merge_key = len(self._entries) - 1, merge_key

    def end_merge(self) -> None:
        self._merge_key = None

    def move_index(self, offset: int) -> None:
        self._index = min(max(self._index + offset, 0), len(self._entries) - 1)
        self.end_merge()

    def amend_states(self, transform: Callable[[State], State]) -> None:
        """Apply `transform` to the state of every undo and redo entry, without adding an entry."""
        for entry in self._entries:
            entry.state = transform(entry.state)
