"""Text for errors, importance, single predictions and pruning, with one class per task."""

from neurosim.data.dataset import Task
from neurosim.presentation.inspection_text.classification import ClassificationInspectionText
from neurosim.presentation.inspection_text.regression import RegressionInspectionText


def select_inspection_text(task: Task) -> ClassificationInspectionText | RegressionInspectionText:
    return ClassificationInspectionText() if task is Task.CLASSIFICATION else RegressionInspectionText()
