"""Settings form that is synchronized with the open project."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtGui import QShowEvent

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.gui.document import Document
from neurosim.gui.widgets.settings_form import SettingsForm
from neurosim.project.experiment import Experiment
from neurosim.project.validation import get_unsupported_choice_reason
from neurosim.settings.search import SearchConfig
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

_SETTINGS_CLASSES: dict[str, type] = {"settings": Settings, "search": SearchConfig}


class SettingsPanel(SettingsForm):
    """Form for `names`, by default the settings of `page`. Page "tune" edits the `SearchConfig`.

    With `hides_inapplicable`, a field is visible only while its `SettingSpec.applies_when` is true.
    """

    def __init__(
        self,
        document: Document,
        page: str,
        names: Iterable[str] | None = None,
        excluded_names: Iterable[str] = (),
        hides_inapplicable: bool = True,
    ) -> None:
        self._project_field = "search" if page == "tune" else "settings"
        settings_class = _SETTINGS_CLASSES[self._project_field]
        if names is None:
            names = [
                name
                for name, spec in get_setting_specs(settings_class).items()
                if spec.page == page and spec.type is not object
            ]
        super().__init__(settings_class, [name for name in names if name not in excluded_names])
        self._document, self._hides_inapplicable = document, hides_inapplicable
        self.edited.connect(self._apply_changes)
        document.changed.connect(self._refresh_values)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_values()

    def _apply_changes(self, changes: dict[str, Any]) -> None:
        self._document.update_settings(project_field=self._project_field, **changes)

    def _refresh_values(self) -> None:
        project = self._document.project
        if not self.isVisible() or project is None:
            return
        values = getattr(project, self._project_field)
        self.show_values(values)
        if self._hides_inapplicable:
            context = project.experiment if isinstance(values, Settings) else values
            for field in self.fields.values():
                field.setVisible(field.spec.applies_when(context))

    def _get_field_context(self, name: str) -> dict[str, Any]:
        assert self._document.project is not None
        if self._project_field != "settings":
            return {}
        experiment, spec = self._document.project.experiment, self.fields[name].spec
        reasons = {key: get_unsupported_choice_reason(experiment, name, key) for key in spec.choices or ()}
        return {
            "automatic": _format_automatic_value(experiment, name),
            "disabled": {key: reason for key, reason in reasons.items() if reason},
            "columns": [
                column.name
                for column in (experiment.dataset.table.columns if spec.is_column_name else ())
                if column.column_type in spec.column_types
                or column.name == getattr(experiment.settings, name)
            ],
        }


def _format_automatic_value(experiment: Experiment, name: str) -> str:
    spec = get_setting_specs(Settings)[name]
    try:
        if not (spec.is_automatic(getattr(experiment.settings, name)) and spec.applies_when(experiment)):
            return ""
        value = experiment.resolve_setting(name)
    except UserError:
        return ""
    return format_number(value) if isinstance(value, float) else spec.format_value(value)
