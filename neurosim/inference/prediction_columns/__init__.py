"""The columns that prediction adds to new rows, with one class per task."""

from neurosim.inference.prediction_columns.classification import ClassificationColumns
from neurosim.inference.prediction_columns.regression import RegressionColumns
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget


def select_prediction_columns(run: Run) -> ClassificationColumns | RegressionColumns:
    if isinstance(target := run.model.target, ClassificationTarget):
        return ClassificationColumns(run, target)
    return RegressionColumns(run, target)
