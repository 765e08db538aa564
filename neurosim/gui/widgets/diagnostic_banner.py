"""Banner with a result's main diagnostic, its explanation and the suggested action."""

from collections.abc import Sequence
from functools import partial

from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.banner import Actions, Banner
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.text import Label
from neurosim.presentation.diagnostics import Diagnostic, Severity

_BANNER_SEVERITIES = {Severity.GOOD: "good", Severity.NEUTRAL: "plain", Severity.WARNING: "warning"}


class DiagnosticBanner(Banner):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(role="lead")
        self._context = context
        self.explanation_label = Label(role="muted", wrap=True)
        self.explanation_button = make_button("Why?", kind="link", help="Shows the rule behind this verdict.")
        self.explanation_button.setCheckable(True)
        self.explanation_button.toggled.connect(self.explanation_label.setVisible)
        self.detail.setProperty("role", "body")
        self.text_layout.addWidget(self.explanation_label)
        self.main_layout.addWidget(self.explanation_button)
        self.explanation_label.hide()

    def set_diagnostic(
        self,
        diagnostic: Diagnostic | None,
        findings: Sequence[Diagnostic] = (),
        actions: Actions | None = None,
    ) -> None:
        """Show `diagnostic`, followed by `findings` in a smaller font.

        The banner uses the highest severity and the first suggested action among them, and all alternatives.
        """
        if diagnostic is None:
            self.hide()
            return
        diagnostics = [diagnostic, *findings]
        severities = {item.severity for item in diagnostics}
        severity = next(
            (severity for severity in (Severity.WARNING, Severity.GOOD) if severity in severities),
            Severity.NEUTRAL,
        )
        suggestion = next((item.suggested_action for item in diagnostics if item.suggested_action), None)
        suggested_actions = {
            action.label: partial(self._context.training.apply_suggested_action, action)
            for action in (suggestion, *(item.alternative_action for item in diagnostics))
            if action
        }
        detail = " ".join(finding.message for finding in findings)
        self.set_message(
            diagnostic.message, _BANNER_SEVERITIES[severity], {**suggested_actions, **(actions or {})}, detail
        )
        self.explanation_label.setText(
            "\n".join(dict.fromkeys(item.explanation for item in diagnostics if item.explanation))
        )
        self.explanation_button.setVisible(bool(self.explanation_label.text()))
