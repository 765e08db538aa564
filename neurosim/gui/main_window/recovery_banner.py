"""Banner that offers to recover autosaves after a crash."""

from functools import partial

from neurosim.gui.context import WindowContext
from neurosim.gui.controllers.autosave import AutosaveManager, OrphanedAutosave, find_orphaned_autosaves
from neurosim.gui.controllers.files import FileSignature, load_project_file
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.widgets.banner import Banner
from neurosim.project.project import Project


class RecoveryBanner(Banner):
    """An autosave that is neither recovered nor discarded is offered again by the next window."""

    def __init__(self, context: WindowContext, autosave_manager: AutosaveManager) -> None:
        super().__init__(closable=True)
        self._context, self._autosave_manager = context, autosave_manager
        self._orphans = find_orphaned_autosaves()

    def show_next_orphan(self) -> None:
        if not self._orphans:
            self.set_message("")
            return
        orphan = self._orphans[-1]
        text = f'neurosim did not close normally. It kept your work on "{orphan.name}"'
        actions = {
            "Recover": partial(self._recover_orphan, orphan),
            "Discard": partial(self._discard_orphan, orphan),
        }
        self.set_message(f"{text} from {orphan.modified_time:%d %B, %H:%M}.", "warning", actions)

    def release_locks(self) -> None:
        for orphan in self._orphans:
            orphan.lock.unlock()

    def _recover_orphan(self, orphan: OrphanedAutosave) -> None:
        def on_confirm(project: Project) -> None:
            self._orphans.remove(orphan)
            self._autosave_manager.attach_orphan(orphan)
            self._context.files.show_project(project, is_modified=True)
            self.show_next_orphan()

        def on_loaded(result: tuple[Project, FileSignature]) -> None:
            self._context.files.confirm_unsaved_changes(partial(on_confirm, result[0]))

        self._context.jobs.start_job("Recovering", load_project_file(orphan.path), on_loaded, JobKind.READ)

    def _discard_orphan(self, orphan: OrphanedAutosave) -> None:
        self._orphans.remove(orphan)
        self._context.jobs.cancel_job(JobKind.READ)
        orphan.delete_files()
        self.show_next_orphan()
