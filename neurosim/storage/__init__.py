"""Saving and loading of project files. docs/project-format.md specifies the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from neurosim.core.errors import UserError
from neurosim.core.files import write_atomically
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.model_selection.calibration import with_calibration
from neurosim.project.project import Project
from neurosim.storage import checksum
from neurosim.storage.codecs import from_tree, to_tree
from neurosim.storage.errors import ProjectFileError, SchemaError
from neurosim.storage.migrations import FORMAT_VERSION, migrate_tree

__all__ = ["load_project", "save_project"]


def save_project(project: Project, path: Path) -> ProgressGenerator[None]:
    """Write `project` atomically: a failed or stopped save leaves the file at `path` unchanged."""
    from neurosim.storage import hdf5

    yield Progress("Saving", 0.0)
    tree = to_tree(project, Project)
    with write_atomically(path) as temporary_path:
        yield from scale_progress(hdf5.write_tree(tree, FORMAT_VERSION, temporary_path), 0, 0.8, "Saving")
        yield from scale_progress(checksum.write_checksum(temporary_path), 0.8, 1, "Saving")


def load_project(path: Path) -> ProgressGenerator[Project]:
    """Verify and read the whole project file at `path`, then close it."""
    from neurosim.storage import hdf5

    yield Progress("Opening", 0.0)
    # Verification and reading share one handle, so both see the same file.
    with _translate_errors(path), path.open("rb") as file:
        checksum.check_length(file)
        version = hdf5.read_version(file)
        if version is None:
            raise checksum.build_unrecognized_file_error(file)
        if version > FORMAT_VERSION:
            raise ProjectFileError(
                f"was saved by a newer neurosim (format {version}; this one reads up to {FORMAT_VERSION}). "
                "Update neurosim to open it."
            )
        yield from scale_progress(checksum.verify_checksum(file), 0, 0.2, "Opening")
        tree = yield from scale_progress(hdf5.read_tree(file), 0.2, 1, "Opening")
        project = from_tree(migrate_tree(tree, version), Project)
    return _with_calibrated_runs(project) if version == 1 else project


def _with_calibrated_runs(project: Project) -> Project:
    """Fit the probability calibration, which format 1 lacks, from each run's stored test predictions."""
    if search := project.last_search:
        best, simplest = (with_calibration(run) if run else None for run in (search.best, search.simplest))
        search = replace(search, best=best, simplest=best if search.simplest is search.best else simplest)
    return replace(project, runs=tuple(map(with_calibration, project.runs)), last_search=search)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except SchemaError as schema_error:
        raise UserError(
            f"{path.name} is not a valid project: {schema_error}. Use another copy, or ask for it to be "
            f"saved again."
        ) from schema_error
    except ProjectFileError as file_error:
        raise UserError(f"{path.name} {file_error}") from file_error
    except OSError as error:
        raise UserError(f"Could not open {path}: {error.strerror}.") from error
    except MemoryError as error:
        raise UserError(f"There is not enough free memory to open {path.name}.") from error
