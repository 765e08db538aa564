"""The user's choices for a report, which are saved with the project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text

MAX_TITLE_LENGTH, MAX_NOTES_LENGTH = 120, 10_000
# Section titles in report order. The keys are stored in project files.
REPORT_SECTIONS = {
    "summary": "Summary",
    "forecast": "Forecast",
    "decision": "Decision",
    "scenarios": "Scenarios",
    "effects": "Effects",
    "importance": "Importance",
    "test": "Test results",
    "formula": "Formula",
    "data": "Data",
    "network": "Network and settings",
    "search": "Search",
    "training": "Training",
    "lipschitz": "Lipschitz analysis",
    "appendix": "Appendix",
}


@dataclass(frozen=True)
class ReportOptions:
    # If empty, the title names the target.
    title: str = ""
    notes: str = ""
    # Stored as omissions, so that a section of a later release is included by default.
    omitted_sections: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, text, limit in (
            ("title", self.title, MAX_TITLE_LENGTH),
            ("notes", self.notes, MAX_NOTES_LENGTH),
        ):
            if not isinstance(text, str) or len(text) > limit:
                raise UserError(f"A report's {name} must be text of up to {limit:,} characters.")
        if not self.sections:
            raise UserError("A report needs at least one section.")

    @property
    def sections(self) -> tuple[str, ...]:
        return tuple(key for key in REPORT_SECTIONS if key not in self.omitted_sections)

    def with_changes(
        self, title: str | None = None, notes: str | None = None, sections: str | Sequence[str] | None = None
    ) -> ReportOptions:
        """Replace the arguments that are not None. `sections` holds keys of `REPORT_SECTIONS`, or "all"."""
        keys = self.sections if sections is None else [sections] if isinstance(sections, str) else sections
        if unknown := [quote_text(str(key)) for key in keys if key not in (*REPORT_SECTIONS, "all")]:
            raise UserError(
                f"A report has no section {format_list(unknown)}. "
                f"The sections are {format_list(list(REPORT_SECTIONS), len(REPORT_SECTIONS))}."
            )
        return replace(
            self,
            title=self.title if title is None else title,
            notes=self.notes if notes is None else notes,
            omitted_sections=()
            if "all" in keys
            else tuple(key for key in REPORT_SECTIONS if key not in keys),
        )
