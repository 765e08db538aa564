"""Silent jobs that deliver a result only for the most recently requested inputs."""

from collections.abc import Callable

from neurosim.core.progress import ProgressGenerator
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.manager import JobManager


class LatestResultLoader:
    def __init__(self, jobs: JobManager, kind: JobKind) -> None:
        self._jobs, self._kind = jobs, kind
        self._inputs: tuple[object, ...] | None = None
        jobs.project_jobs_canceled.connect(self.reset_state)

    def request_result[T](
        self,
        inputs: tuple[object, ...],
        make_generator: Callable[[], ProgressGenerator[T]],
        on_result: Callable[[T], object],
    ) -> None:
        """Start a job unless `inputs` equal the previous inputs. Safe to call on every refresh."""
        if inputs != self._inputs:
            self._inputs = inputs
            self._jobs.start_silent_job(self._kind, make_generator(), on_result)

    def reset_state(self) -> None:
        self._inputs = None
        self._jobs.cancel_job(self._kind)
