"""The settings of a run, and their presets."""

# fmt: off
from dataclasses import dataclass, replace
from typing import Any

from neurosim.analysis.metrics import METRICS
from neurosim.data.binning import MAX_BIN_COUNT
from neurosim.data.recoding import METHODS, Recoding
from neurosim.data.sampling import Period
from neurosim.data.splits import SplitMethod
from neurosim.data.table import ColumnType
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.fit_request import EarlyStoppingMode
from neurosim.engine.losses import LOSSES
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.interpreters import INTERPRETERS
from neurosim.settings import automatic_values, choice_checks, conditions
from neurosim.settings.costs import Cost, format_costs
from neurosim.settings.spec import (
    Artifact,
    ReportPolicy,
    ValidatedSettings,
    define_setting,
    get_setting_specs,
)

AUTOMATIC = "Automatic"
MAX_HORIZON = 10_000
_ACTIVATION_LABELS = {key: activation.label for key, activation in ACTIVATIONS.items()}
_MAX_SEED = 2**31 - 1
_ENCODING = Artifact.ENCODER | Artifact.SAMPLE | Artifact.MODEL
_SPLITTING = Artifact.SPLIT | Artifact.SAMPLE | Artifact.MODEL


def _format_recodings(recodings: tuple[Recoding, ...]) -> str:
    return "; ".join(f"{r.column}: {METHODS[r.method]} ({', '.join(r.feature_names)})" for r in recodings)


@dataclass(frozen=True)
class Settings(ValidatedSettings):
    scaling: str = define_setting(
        "standard", "Scaling", "How numbers are brought to a common size, learned from training rows only.",
        str, "data", choices={"standard": "Standardization", "range": "Range −1 to 1"}, invalidates=_ENCODING,
        report_policy=ReportPolicy.IF_APPLICABLE)
    soft_clip: bool = define_setting(
        True, "Soften extreme values", "Keeps a far-out input from swamping the rest. Not for range scaling.",
        bool, "data", invalidates=_ENCODING, is_in_presets=True)
    bins: int | None = define_setting(
        None, "Bins per number", "Piecewise-linear encoding, which helps with thresholds. 0 turns it off.",
        int, "data", minimum=0, maximum=MAX_BIN_COUNT, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_bin_count, invalidates=_ENCODING, is_in_presets=True)
    filling: str = define_setting(
        "median", "Fill blanks with", "What stands in for a blank number, learned from training rows only.",
        str, "data", choices={"median": "Median", "mean": "Mean"}, invalidates=_ENCODING,
        report_policy=ReportPolicy.IF_APPLICABLE)
    log_target: bool = define_setting(
        False, "Learn the target's logarithm", "Suits a positive target whose errors grow with its size.",
        bool, "data")
    offset_column: str | None = define_setting(
        None, "Start from column", "A first estimate of the target; the network learns only the correction.",
        str, "data", none_label="None", is_column_name=True, column_role="First estimate",
        column_types=(ColumnType.NUMBER,))
    recodings: tuple[Recoding, ...] = define_setting(
        (), "Input recoding", "Replaces an input by several features that separate close rows.",
        object, "analysis", invalidates=_ENCODING, formatter=_format_recodings,
        get_item_column=lambda recoding: recoding.column)
    right_answers: str = define_setting(
        "auto", "Right answers", "Whether the sample constant asks for exact class codes or a margin of ε.",
        str, "analysis", is_advanced=False,
        choices={"auto": "As in training", "exact": "Exact codes", "margin": "Any with margin ε"},
        applies_when=conditions.predicts_classes, invalidates=Artifact.SAMPLE)

    forecast: bool = define_setting(
        False, "Forecast", "Treats the rows as a series in time and predicts each from those before it.",
        bool, "forecast", is_advanced=False, report_policy=ReportPolicy.NEVER)
    lags: int | None = define_setting(
        None, "Past values", "How many earlier values of the series each forecast is made from.",
        int, "forecast", is_advanced=False, minimum=1, maximum=2000, none_label=AUTOMATIC)
    time_column: str | None = define_setting(
        None, "Time column", "The dates or numbers that put the rows in order.",
        str, "forecast", is_advanced=False, none_label=AUTOMATIC, is_column_name=True)
    horizon: int | None = define_setting(
        None, "Steps ahead", "How far ahead to forecast. The test and its verdict describe this horizon.",
        int, "forecast", is_advanced=False, minimum=1, maximum=MAX_HORIZON, none_label=AUTOMATIC,
        invalidates=Artifact.NONE)
    series_column: tuple[str, ...] | None = define_setting(
        None, "Series column", "A column, such as the shop, whose every value gets its own forecast.",
        str, "forecast", is_advanced=False, is_sequence=True, none_label=AUTOMATIC, is_column_name=True,
        column_role="Series")
    known_input: tuple[str, ...] | None = define_setting(
        None, "Known in advance", "Inputs that you plan, such as a promotion. They act at the same step.",
        str, "forecast", is_advanced=False, is_sequence=True, none_label=AUTOMATIC, is_column_name=True,
        column_role="Known input")
    aggregate: str | None = define_setting(
        None, "Rows that share a time", "Whether the target is summed or averaged over the rows of one step.",
        str, "forecast", choices={"sum": "Sum", "mean": "Average"}, none_label="Ask")
    period: str | None = define_setting(
        None, "Period", "The length of one step, to which dated rows are summed or averaged.",
        str, "forecast", choices={**{x.value: x.capitalize() for x in Period}, "row": "Each row"},
        none_label=AUTOMATIC)
    absent: str | None = define_setting(
        None, "Steps without a row", "Whether the target was zero in a step that has no row, or is unknown.",
        str, "forecast", choices={"zero": "Zero", "missing": "Missing"}, none_label=AUTOMATIC)

    hidden: tuple[int, ...] | None = define_setting(
        None, "Hidden neurons", "The neurons in each hidden layer, such as 8,4. None gives a linear model.",
        int, "network", is_advanced=False, is_sequence=True, minimum=1, maximum=4096, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_hidden_sizes, invalidates=Artifact.MODEL, is_in_presets=True,
        identifies_preset=True, report_policy=ReportPolicy.NEVER)
    activation: tuple[str, ...] = define_setting(
        ("silu",), "Activation", "Each hidden layer's activation; the last one named serves the rest.",
        str, "network", is_advanced=False, is_sequence=True, choices=_ACTIVATION_LABELS,
        applies_when=conditions.has_single_hidden_activation, invalidates=Artifact.MODEL, is_in_presets=True,
        identifies_preset=True, report_policy=ReportPolicy.NEVER)
    steepness: tuple[float, ...] = define_setting(
        (1.0,), "Activation gain", "The c of tanh(cs), of the logistic and of s/(c+|s|), by hidden layer.",
        float, "network", is_sequence=True, minimum=0.001, maximum=1000, invalidates=Artifact.MODEL,
        is_in_presets=True)
    output_activation: str | None = define_setting(
        None, "Output activation", "The last layer's activation. Automatic suits the target and interpreter.",
        str, "network", choices=_ACTIVATION_LABELS, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_output_activation, is_task_dependent=True, is_in_presets=True,
        check_choice=choice_checks.check_output_activation, check_order=1)
    output_steepness: float = define_setting(
        1.0, "Output gain", "The c of the output activation, where it has one.",
        float, "network", minimum=0.001, maximum=1000, is_in_presets=True)
    members: int | None = define_setting(
        None, "Ensemble size", "How many networks are trained and averaged. More are steadier, and slower.",
        int, "network", minimum=1, maximum=64, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_member_count, invalidates=Artifact.MODEL, is_in_presets=True,
        identifies_preset=True, report_policy=ReportPolicy.NEVER)
    weight_limit: float | None = define_setting(
        None, "Weight limit", "Holds every weight within this size, which caps the Lipschitz constant.",
        float, "network", minimum=0.001, maximum=1e6, none_label="None", invalidates=Artifact.MODEL,
        is_in_presets=True, is_advanced=False)
    initialization: str = define_setting(
        "scaled", "Starting weights", "How the random weights that training starts from are drawn.",
        str, "network", choices={"scaled": "Scaled to the layer", "uniform": "Small and uniform"})

    interpreter: str = define_setting(
        "wta", "Interpreter", "How the network's outputs are read as a class.",
        str, "interpreter", is_advanced=False,
        choices={key: kind.label for key, kind in INTERPRETERS.items()},
        applies_when=conditions.predicts_classes, check_choice=choice_checks.check_interpreter,
        report_policy=ReportPolicy.IF_APPLICABLE)
    epsilon: float | None = define_setting(
        None, "Reliability level ε",
        "The margin by which a class must win to be reliable. Confidence is margin / ε, except for Fuzzy, "
        "where it is the gap between the two highest memberships.",
        float, "interpreter", is_advanced=False, minimum=1e-6, maximum=2, none_label=AUTOMATIC,
        applies_when=conditions.predicts_classes, automatic=automatic_values.resolve_epsilon,
        is_live_when=conditions.is_epsilon_live, is_task_dependent=True,
        report_policy=ReportPolicy.IF_APPLICABLE)
    threshold: float = define_setting(
        0.0, "Confidence threshold", 'Answers with less confidence than this become "Not sure".',
        float, "interpreter", is_advanced=False, minimum=0, maximum=1,
        applies_when=conditions.predicts_classes, invalidates=Artifact.NONE)
    show_memberships: bool = define_setting(
        False, "Show every membership", "Gives each class's degree of membership beside a fuzzy answer.",
        bool, "interpreter", is_advanced=False, applies_when=conditions.has_memberships,
        invalidates=Artifact.NONE)
    tolerance: float = define_setting(
        0.0, "Tolerance", "An error up to this size, in the target's units, counts as none.",
        float, "interpreter", is_advanced=False, minimum=0, maximum=1e300,
        applies_when=conditions.predicts_numbers,
        is_live_when=lambda trained, new: trained.measure != "tolerance", is_task_dependent=True)
    coverage: float = define_setting(
        0.9, "Range coverage", "The share of new rows whose true value should fall inside the given range.",
        float, "interpreter", is_advanced=False, minimum=0.5, maximum=0.999,
        applies_when=conditions.predicts_numbers, invalidates=Artifact.NONE,
        report_policy=ReportPolicy.IF_APPLICABLE)

    costs: tuple[Cost, ...] = define_setting(
        (), "Costs", "The cost of each outcome. The prediction is then the class of least expected cost.",
        object, "decide", applies_when=conditions.predicts_classes, invalidates=Artifact.NONE,
        formatter=format_costs, is_shared_by_runs=True)
    positive_class: str | None = define_setting(
        None, "Act on", "The class to look for, which the threshold applies to.",
        str, "decide", is_advanced=False, none_label=AUTOMATIC, applies_when=conditions.predicts_classes,
        invalidates=Artifact.NONE)
    decision_threshold: float | None = define_setting(
        None, "Decision threshold", "Rows whose probability is above this get the class to act on.",
        float, "decide", is_advanced=False, minimum=0, maximum=1, none_label="None",
        applies_when=conditions.predicts_classes, invalidates=Artifact.NONE)
    capacity: int | None = define_setting(
        None, "Rows I can act on", "Sets the threshold that selects this many of the most probable rows.",
        int, "decide", is_advanced=False, minimum=0, maximum=10_000_000, none_label="No limit",
        applies_when=conditions.predicts_classes, invalidates=Artifact.NONE)
    capacity_batch_size: int | None = define_setting(
        None, "Out of", "How many rows those are chosen from.",
        int, "decide", is_advanced=False, minimum=1, maximum=10_000_000, none_label="The table's rows",
        applies_when=conditions.predicts_classes, invalidates=Artifact.NONE)

    weight_decay: float | None = define_setting(
        None, "Weight decay", "The r of E + r·Σw². Larger values give a smoother network.",
        float, "train", is_advanced=False, minimum=0, maximum=1e6, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_weight_decay, invalidates=Artifact.MODEL, is_in_presets=True,
        report_policy=ReportPolicy.IF_APPLICABLE)
    early_stopping: str = define_setting(
        "best", "Early stopping", "Keeps the weights that did best on validation rows, to limit overfitting.",
        str, "train", is_advanced=False,
        choices={"best": "Keep the best", "rise": "Stop on rise", "off": "Off"}, is_in_presets=True,
        report_policy=ReportPolicy.IF_APPLICABLE)
    optimizer: str = define_setting(
        "muon", "Optimizer", "The rule that improves the weights.",
        str, "train", choices={key: optimizer.label for key, optimizer in OPTIMIZERS.items()},
        check_choice=choice_checks.check_optimizer, check_order=3, is_in_presets=True,
        report_policy=ReportPolicy.IF_APPLICABLE,
        is_advanced=False)
    bayesian: bool = define_setting(
        False, "Bayesian regularisation", "Lets Levenberg–Marquardt find its own weight decay.",
        bool, "train",
        applies_when=lambda experiment: OPTIMIZERS[experiment.settings.optimizer].supports_bayesian_decay,
        is_in_presets=True)
    measure: str | None = define_setting(
        None, "Error measure", "The error that training makes small.",
        str, "train", choices={key: loss.label for key, loss in LOSSES.items()}, none_label=AUTOMATIC,
        automatic=automatic_values.resolve_measure, check_choice=choice_checks.check_loss, check_order=2,
        resets_if_unsupported=True, is_task_dependent=True, is_in_presets=True,
        report_policy=ReportPolicy.IF_APPLICABLE)
    weight_column: str | None = define_setting(
        None, "Row weights", "A column that says how much each row counts in training. It is not an input.",
        str, "train", none_label="None", is_column_name=True, column_role="Row weights", excludes_input=True,
        column_types=(ColumnType.NUMBER,), invalidates=_ENCODING)
    balance_classes: bool = define_setting(
        False, "Balance classes", "Makes each class count the same in training, however few its rows.",
        bool, "train", is_advanced=False, applies_when=lambda experiment: experiment.is_classification)
    learning_rate: float | None = define_setting(
        None, "Learning rate", "The size of each step. Too large a rate makes training unstable.",
        float, "train", minimum=1e-9, maximum=1e9, none_label=AUTOMATIC,
        applies_when=conditions.uses_mini_batches, is_in_presets=True,
        is_advanced=False)
    momentum: float = define_setting(
        0.9, "Momentum", "The share of the last step that gradient descent carries into the next.",
        float, "train", minimum=0, maximum=0.999,
        applies_when=lambda experiment: OPTIMIZERS[experiment.settings.optimizer].uses_momentum)
    batch_size: int | None = define_setting(
        None, "Batch size", "The rows used for each step; 0 means all of them.",
        int, "train", minimum=0, maximum=10_000_000, none_label=AUTOMATIC,
        applies_when=conditions.uses_mini_batches, is_in_presets=True)
    epochs: int | None = define_setting(
        None, "Epoch limit", "The most passes over the training rows.",
        int, "train", minimum=1, maximum=10_000_000, none_label=AUTOMATIC, is_in_presets=True,
        is_advanced=False)
    check_every: int | None = define_setting(
        None, "Epochs between checks", "How often the validation error is measured.",
        int, "train", minimum=1, maximum=1_000_000, none_label=AUTOMATIC)
    patience: int = define_setting(
        10, "Patience", '"Stop on rise" halts after this many checks in a row with no improvement.',
        int, "train", minimum=1, maximum=1_000_000,
        applies_when=lambda experiment: experiment.settings.early_stopping == EarlyStoppingMode.STOP_ON_RISE)
    validation_share: float | None = define_setting(
        None, "Validation share", "The share of training rows that each network sets aside to check itself.",
        float, "train", minimum=0.01, maximum=0.5, none_label=AUTOMATIC)
    restarts: int = define_setting(
        1, "Restarts", "Trains this many times from different starting weights, and keeps the best.",
        int, "train", minimum=1, maximum=100, is_in_presets=True)
    seed: int = define_setting(
        0, "Seed", "The same seed gives the same starting weights, and so the same result.",
        int, "train", minimum=0, maximum=_MAX_SEED, invalidates=Artifact.MODEL,
        report_policy=ReportPolicy.IF_APPLICABLE)

    score: str | None = define_setting(
        None, "Score", "The score that Test, Tune, Compare, Importance and the list of runs go by.",
        str, "test", is_advanced=False, choices={key: metric.label for key, metric in METRICS.items()},
        none_label=AUTOMATIC, automatic=automatic_values.resolve_score,
        check_choice=choice_checks.check_score, resets_if_unsupported=True, invalidates=Artifact.NONE,
        is_shared_by_runs=True, report_policy=ReportPolicy.IF_APPLICABLE)
    breakdown_column: str | None = define_setting(
        None, "Break down by", "The test score is also given for each value or range of this column.",
        str, "test", none_label="None", is_column_name=True, invalidates=Artifact.NONE,
        is_shared_by_runs=True, report_policy=ReportPolicy.NEVER)
    test: str = define_setting(
        "auto", "Test method", "How rows are kept from training in order to measure the error on them.",
        str, "test", is_advanced=False, choices={
            "auto": AUTOMATIC, "holdout": "Hold-out", "repeated": "Repeated hold-out", "kfold": "K-fold",
            "loo": "Leave-one-out", "file": "Separate test file", "none": "No test"},
        automatic=automatic_values.resolve_test_method, check_choice=choice_checks.check_test_method,
        check_order=None, report_policy=ReportPolicy.NEVER)
    folds: int = define_setting(
        10, "Folds", "K-fold cuts the rows into this many parts and tests on each in turn.",
        int, "test", minimum=2, maximum=100_000, invalidates=_SPLITTING,
        applies_when=lambda experiment: experiment.split_method == SplitMethod.KFOLD)
    repeats: int = define_setting(
        5, "Repeats", "How many different splits repeated hold-out averages.",
        int, "test", minimum=2, maximum=100, invalidates=_SPLITTING,
        applies_when=lambda experiment: experiment.split_method == SplitMethod.REPEATED_HOLDOUT)
    test_share: float = define_setting(
        0.3, "Test share", "The share of rows that hold-out keeps for the test.",
        float, "test", minimum=0.01, maximum=0.9, invalidates=_SPLITTING,
        applies_when=conditions.uses_holdout)
    group_column: str | None = define_setting(
        None, "Keep together", "Rows that share a value here, such as a patient, are never split up.",
        str, "test", none_label="None", is_column_name=True, column_role="Groups", excludes_input=True,
        invalidates=_ENCODING | _SPLITTING)
    same_entities: bool = define_setting(
        False, "New rows come from the same ones",
        "Lets a test split up repeated measurements, such as the visits of one patient.",
        bool, "test", invalidates=_SPLITTING, applies_when=conditions.infers_groups)
    test_order: str = define_setting(
        "auto", "Test order", "Automatic tests on later dates if the target drifts along a date column.",
        str, "test", choices={"auto": AUTOMATIC, "time": "Forward in time", "random": "Random"},
        invalidates=_SPLITTING, applies_when=conditions.has_date_column,
        check_choice=choice_checks.check_test_order)
    deselected_inputs: tuple[str, ...] = define_setting(
        (), "Inputs left out by importance", "Each test fold chooses again among these and the inputs.",
        object, "test", formatter=", ".join, get_item_column=str)
    split_seed: int = define_setting(
        0, "Split seed", "The splits stay the same until this seed changes.",
        int, "test", minimum=0, maximum=_MAX_SEED, invalidates=_SPLITTING)
# fmt: on


@dataclass(frozen=True)
class Preset:
    label: str
    help: str
    changes: dict[str, Any]

    def apply_to(self, settings: Settings) -> Settings:
        return replace(settings, **self.changes)

    def matches(self, settings: Settings) -> bool:
        """Return whether `settings` has this preset's value for each setting with `identifies_preset`."""
        return all(
            getattr(settings, name) == self.changes[name]
            for name, spec in get_setting_specs(Settings).items()
            if spec.identifies_preset
        )


def _build_preset(label: str, help: str, **changes: Any) -> Preset:
    """Build a preset. All presets set the same fields, so that none inherits values from another."""
    defaults = {
        name: spec.default for name, spec in get_setting_specs(Settings).items() if spec.is_in_presets
    }
    return Preset(label, help, defaults | changes)


PRESETS = {
    "recommended": _build_preset("Recommended", "An ensemble of networks that does well untouched."),
    "classic": _build_preset(
        "Classic",
        "One tanh network with one hidden layer.",
        hidden=(8,),
        activation=("tanh",),
        members=1,
        optimizer="adam",
    ),
    "linear": _build_preset(
        "Linear",
        "No hidden layer: linear or logistic regression.",
        hidden=(),
        members=1,
        optimizer="lbfgs",
        early_stopping="off",
        soft_clip=False,
    ),
}
