"""Export of predictions with all columns of the input table, whatever the view's sorting."""

from pathlib import Path

from neurosim.core.formatting import format_count
from neurosim.exports.tables.writers import TABLE_FORMATS, write_table
from neurosim.gui.dialogs import ask_save_path
from neurosim.gui.number_format import get_decimal_mark
from neurosim.gui.page import Page
from neurosim.inference.prediction import Predictions
from neurosim.project.run import Run


def export_predictions(page: Page, run: Run, predictions: Predictions, content_name: str) -> None:
    name = f"{Path(run.requested_experiment.dataset.name).stem}_run_{run.number}_{content_name}"
    if path := ask_save_path(page, f"Export the {content_name} of {run.name}", name, TABLE_FORMATS):
        context, status_text = (
            page.context,
            f"Exported {format_count(predictions.input_table.row_count, 'row')} to {path.name}.",
        )
        decimal_mark = get_decimal_mark()
        steps = write_table(predictions.build_output_table(path, decimal_mark), path, decimal_mark)
        context.jobs.start_job(
            "Exporting",
            steps,
            lambda _: context.messages.show_status(status_text),
            survives_project_change=True,
        )
