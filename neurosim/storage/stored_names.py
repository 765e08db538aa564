"""The name of every stored class and field in a project file, independent of its Python name.

Renaming a class or a field changes only the Python name here. Changing a string changes the file format: see
"Changing the format" in docs/project-format.md.
"""

from dataclasses import fields
from typing import Any, NamedTuple

from neurosim.analysis.autoregression import AutoregressiveModel, VarianceTransform
from neurosim.analysis.calibration import Calibration
from neurosim.analysis.lipschitz.results import (
    CertifiedRadii,
    EmpiricalLipschitzConstant,
    ErrorLowerBound,
    LipschitzBounds,
    RowPairs,
)
from neurosim.analysis.seasonality import SeasonalProfile
from neurosim.analysis.smoothing import SeasonalAdjustment, SmoothingMember, SmoothingModel
from neurosim.data.dataset import Dataset, MissingValueCode
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, TableEncoder, TargetEncoder
from neurosim.data.read_options import ReadOptions
from neurosim.data.recoding import Recoding
from neurosim.data.sampling import SamplingInterval
from neurosim.data.splits import Split
from neurosim.data.steps import FilterStep, FormulaStep, MergeStep, OrderStep
from neurosim.data.table import Column, Table
from neurosim.data.time_parts import TimePart
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import TrainingHistory
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.project import Project, SearchOutcome
from neurosim.project.results.editing import EditProvenance
from neurosim.project.results.forecasting import (
    Backtest,
    ExogenousFeature,
    InputEffects,
    KnownInput,
    LagFeatureSpec,
    SeriesFit,
    SeriesLayout,
    SeriesModel,
)
from neurosim.project.results.inspection import (
    PermutationImportance,
    PrunedCandidate,
    PruningProvenance,
    PruningResult,
)
from neurosim.project.results.lipschitz import BoundsHistory, LipschitzAnalysis, TargetTolerance
from neurosim.project.run import OutOfFoldPredictions, Run
from neurosim.project.scenario import Scenario
from neurosim.project.targets import ClassificationTarget, RegressionTargets
from neurosim.settings.costs import Cost
from neurosim.settings.pruning import PruningConfig
from neurosim.settings.report import ReportOptions
from neurosim.settings.search import Candidate, SearchConfig, SearchResult
from neurosim.settings.settings import Settings


class StoredNames(NamedTuple):
    class_name: str
    field_names: dict[str, str]  # Python name -> stored name


_STORED_NAMES: dict[type, StoredNames] = {}


def get_stored_names(dataclass_type: type) -> StoredNames:
    if dataclass_type not in _STORED_NAMES:
        raise TypeError(f"{dataclass_type.__name__} cannot be stored: it is not registered in {__name__}.")
    return _STORED_NAMES[dataclass_type]


def register_names(dataclass_type: Any, class_name: str, /, **field_names: str) -> None:
    """Register the stored `class_name` of `dataclass_type`, and the stored name of each of its fields."""
    expected = [field.name for field in fields(dataclass_type)]
    if mismatched := field_names.keys() ^ expected:
        raise TypeError(f"field_names and the fields of {dataclass_type.__name__} differ in {mismatched}.")
    _STORED_NAMES[dataclass_type] = StoredNames(class_name, {name: field_names[name] for name in expected})


register_names(
    AutoregressiveModel,
    "LinearPart",
    variance_transform="scale",
    weights="weights",
    intercept="intercept",
    season="season",
    is_integrated="follows_level",
    trend_slope="slope",
    parameter_count="parameters",
)
register_names(VarianceTransform, "Scale", kind="shape", floor="floor")
register_names(
    LipschitzBounds,
    "Bracket",
    lower_bound="found",
    max_derivatives="slopes",
    layer_norms="norms",
    closed_form_bound="instant",
    logit_bounds="sum_slopes",
    sdp_bound="optimised",
    box_bound="on_box",
    is_complete="complete",
)
register_names(RowPairs, "Pairs", rows="rows", target_distances="gaps", input_distances="distances")
register_names(CertifiedRadii, "Radii", predicted_classes="answers", values="values", is_refined="refined")
register_names(
    EmpiricalLipschitzConstant,
    "SampleConstant",
    value="value",
    steepest_pairs="steepest",
    conflicts="conflicts",
    conflict_sizes="conflict_sizes",
    row_count="rows",
    is_complete="complete",
)
register_names(ErrorLowerBound, "Unavoidable", pairs="pairs", min_residuals="misses", rmse="rmse")
register_names(
    Dataset,
    "Dataset",
    table="table",
    roles="roles",
    task="task",
    name="name",
    source="source",
    read_options="read_options",
    read_notes="read_notes",
    excluded_rows="left_out",
    steps="steps",
    original_columns="original_columns",
    filtered_rows="filtered_rows",
    resolved_options="read_as",
    pasted_text="pasted",
    sheets="sheets",
    retyped_columns="retyped",
    missing_codes="missing_codes",
    inferred_code_columns="inferred_code_columns",
    confirmed_inputs="confirmed_inputs",
)
register_names(MissingValueCode, "MissingCode", column="column", text="text")
register_names(
    CategoricalEncoder,
    "CategoryInput",
    name="name",
    labels="labels",
    frequencies="shares",
    pools_rare_labels="pools_rare",
    has_missing_indicator="flags_blanks",
    is_signed="signed",
)
register_names(
    TargetEncoder,
    "TargetEncoder",
    **get_stored_names(CategoricalEncoder).field_names,
    effects="effects",
    indicator_indices="indicator_indices",
)
register_names(TableEncoder, "Encoder", inputs="inputs")
register_names(
    NumericEncoder,
    "NumberInput",
    name="name",
    is_date="is_date",
    fill_value="fill",
    center="centre",
    scale_factor="factor",
    low="low",
    high="high",
    soft_clip="soft_clip",
    has_missing_indicator="flags_blanks",
    periods="cycles",
    recoding="recoding",
    clips_only_outside_range="spares_range",
    bin_edges="bin_edges",
)
register_names(
    ReadOptions,
    "ReadOptions",
    encoding="encoding",
    sheet="sheet",
    separator="separator",
    decimal="decimal",
    header_row="header_row",
    day_first="day_first",
    uneven_rows="uneven_rows",
    unreadable_as_missing="unreadable_as_missing",
    text_columns="text_columns",
    merge_labels="merge_labels",
    keep_all_rows="keep_all_rows",
    convert_to_utc="convert_to_utc",
    keep_codes="keep_codes",
)
register_names(
    Recoding,
    "Recoding",
    column="column",
    method="method",
    ranges="ranges",
    periods="periods",
    functions="functions",
    base="base",
    digits="digits",
)
register_names(
    SamplingInterval,
    "Spacing",
    unit="unit",
    step="step",
    is_regular="is_even",
    slots="slots",
    business_day="business_day",
)
register_names(
    Split,
    "Split",
    method="method",
    assignment="assignment",
    fold_count="folds",
    is_time_ordered="in_time_order",
)
register_names(
    Column,
    "Column",
    name="name",
    column_type="kind",
    values="values",
    labels="labels",
    unit="unit",
    number_literals="spellings",
    number_format="number_format",
    is_ordered="is_ordered",
)
register_names(FormulaStep, "FormulaStep", column="column", formula="formula", is_category="is_category")
register_names(FilterStep, "FilterStep", formula="formula")
register_names(MergeStep, "MergeStep", column="column", labels="labels", merged_label="merged_label")
register_names(OrderStep, "OrderStep", column="column", labels="labels")
register_names(Table, "Table", columns="columns")
register_names(Ensemble, "Committee", layers="layers")
register_names(
    Layer, "Layer", weights="weights", biases="biases", activation="activation", steepness="steepness"
)
register_names(
    TrainingHistory,
    "History",
    epochs="epochs",
    training_losses="training",
    validation_losses="validation",
    restored_epoch="kept_epoch",
    loss_label="measure",
    snapshot_epochs="snapshot_epochs",
    snapshots="snapshots",
)
register_names(
    PermutationImportance,
    "Importance",
    columns="columns",
    targets="targets",
    error_increases="added",
    low="low",
    high="high",
    baseline_errors="errors",
    is_classification="has_classes",
    row_count="rows",
    repeat_count="repeats",
    is_balanced="is_balanced",
    uses_refitted_models="uses_stand_ins",
    offset_column="start_column",
    metric_key="metric",
)
register_names(
    PrunedCandidate,
    "Point",
    network="network",
    feature_indices="signals",
    error="error",
    normalized_squared_error="doubt",
)
register_names(PruningConfig, "Pruning", tolerance="tolerance", rounding="rounding")
register_names(
    PruningResult,
    "Simplification",
    config="pruning",
    encoder="encoder",
    target="target",
    candidates="points",
    validation_row_count="validation_rows",
    error_scale="unit",
    tolerance_scale="room",
    is_complete="is_complete",
)
register_names(
    EditProvenance,
    "EditProvenance",
    parent_run_number="parent_run_number",
    frozen_indices="frozen_indices",
    removed_values="removed_values",
    has_unseen_validation_rows="has_unseen_validation_rows",
)
register_names(
    PruningProvenance,
    "Simplified",
    parent_run_number="parent",
    parameter_count="weights",
    is_user_selected="is_own_choice",
)
register_names(
    LagFeatureSpec,
    "Design",
    target="target",
    lag_count="lags",
    linear_model="linear",
    network_lags="network_lags",
    exogenous_features="others",
    residual_scale="residual_scale",
)
register_names(
    ExogenousFeature,
    "OtherInput",
    name="name",
    lags="lags",
    is_differenced="as_changes",
    mean="mean",
    persistence="persistence",
)
register_names(
    SeriesFit, "SeriesFit", layout="layout", models="models", notes="notes", backtest="rolling_origin"
)
register_names(
    SeriesLayout,
    "SeriesLayout",
    target="target",
    time_column="time_column",
    spacing="spacing",
    past_inputs="past_inputs",
    known_inputs="known_inputs",
    time_parts="time_parts",
    series_columns="series_columns",
    period="period",
    is_summed="is_summed",
    is_absent_zero="is_absent_zero",
)
register_names(TimePart, "TimePart", kind="kind", column="column")
register_names(
    SeriesModel,
    "SeriesModel",
    label="label",
    lag_spec="lag_spec",
    smoothing="smoothing",
    effects="effects",
    network_weight="network_weight",
    interval_scale="interval_scale",
    is_non_negative="is_non_negative",
    backtest_errors="backtest_errors",
)
register_names(InputEffects, "InputEffects", inputs="inputs", is_multiplicative="is_multiplicative")
register_names(
    KnownInput,
    "KnownInput",
    name="name",
    labels="labels",
    coefficients="coefficients",
    default="default",
    is_persistent="is_persistent",
)
register_names(
    SmoothingModel,
    "SmoothingModel",
    adjustment="adjustment",
    members="members",
    state_period="state_period",
    noise_scale="noise_scale",
    variance_power="variance_power",
    observation_count="observation_count",
    demand_sample="demand_sample",
)
register_names(
    SmoothingMember,
    "SmoothingMember",
    form="form",
    weight="weight",
    alpha="alpha",
    beta="beta",
    phi="phi",
    gamma="gamma",
    drift="drift",
    initial_level_offset="initial_level_offset",
    initial_trend="initial_trend",
)
register_names(
    SeasonalAdjustment,
    "SeasonalAdjustment",
    additive_profiles="additive_profiles",
    multiplicative_profiles="multiplicative_profiles",
    shift="shift",
    magnitude="magnitude",
)
register_names(SeasonalProfile, "SeasonalProfile", period="period", effects="effects")
register_names(
    Backtest,
    "Backtest",
    rows="rows",
    folds="folds",
    series_indices="series_indices",
    lead_times="lead_times",
    predictions="predictions",
    standard_deviations="standard_deviations",
    last_value_predictions="last_value_predictions",
    seasonal_naive_predictions="seasonal_naive_predictions",
    mean_predictions="mean_predictions",
)
register_names(TargetTolerance, "Allowance", tolerance="tolerance", margin="margin")
register_names(
    BoundsHistory,
    "Course",
    epochs="epochs",
    lower_bounds="found",
    upper_bounds="proven",
    is_complete="complete",
)
register_names(
    LipschitzAnalysis,
    "LipschitzAnalysis",
    target_tolerance="allowance",
    sample="sample",
    architecture_bound="ceiling",
    min_width="smallest_width",
    target_unit="target_unit",
    before_recoding="before_recoding",
    error_lower_bound="unavoidable",
    network="network",
    bounds_history="course",
    radii="radii",
    radius_rows="radius_rows",
    is_complete="complete",
)
register_names(
    ClassificationTarget,
    "ClassTarget",
    name="name",
    labels="labels",
    interpreter_key="interpreter_key",
    calibration="calibration",
)
register_names(Cost, "Cost", actual="actual", predicted="predicted", amount="amount")
register_names(Calibration, "Calibration", weights="weights", biases="biases", row_count="row_count")
register_names(Model, "Model", encoder="encoder", ensemble="committee", target="target")
register_names(
    RegressionTargets,
    "NumberTargets",
    names="names",
    centers="centres",
    scales="scales",
    is_log="is_log",
    non_negative_names="non_negative_names",
    offset_column="offset_column",
    scale_column="scale_column",
)
register_names(
    ReportOptions, "ReportOptions", title="title", notes="notes", omitted_sections="omitted_sections"
)
register_names(
    Project,
    "Project",
    experiment="setup",
    runs="runs",
    current_number="current_number",
    next_number="next_number",
    search="search",
    last_search="last_search",
    report="report",
    scenarios="scenarios",
    lesson_key="lesson",
    notes="notes",
)
register_names(Scenario, "Scenario", name="name", cells="cells")
register_names(
    SearchOutcome,
    "SearchOutcome",
    requested_experiment="asked",
    search_result="tuning",
    best="best",
    simplest="simplest",
)
register_names(
    OutOfFoldPredictions,
    "HeldOut",
    rows="rows",
    folds="folds",
    predictions="results",
    naive_predictions="guess",
    linear_predictions="linear",
    models="models",
    diverged_fold_count="diverged_folds",
    naive_baseline="guess_name",
)
register_names(
    Run,
    "Run",
    requested_experiment="asked",
    effective_experiment="setup",
    split="split",
    model="model",
    history="history",
    stop_reason="ending",
    training_error="training_error",
    out_of_fold="held_out",
    is_complete="is_complete",
    validation_pairs="validation_pairs",
    validation_rows="validation_rows",
    seconds="seconds",
    number="number",
    title="title",
    search_result="tuning",
    has_selection_bias="follows_search",
    lipschitz="lipschitz",
    importance="importance",
    pruning_result="simplification",
    pruning_provenance="simplified",
    edit_provenance="edit_provenance",
    series="series",
)
register_names(
    Candidate,
    "Candidate",
    hidden="hidden",
    decay="decay",
    training_error="training_error",
    error="error",
    standard_error="standard_error",
)
register_names(
    SearchConfig,
    "Search",
    kind="kind",
    smallest="smallest",
    largest="largest",
    step="step",
    decays="decays",
    selection="selection",
    inner_folds="inner_folds",
    give_up_after="give_up_after",
    budget="budget",
)
register_names(
    SearchResult,
    "Tuning",
    config="search",
    candidates="candidates",
    planned_count="planned",
    metric_key="metric",
    is_complete="is_complete",
)
register_names(
    Settings,
    "Settings",
    scaling="scaling",
    soft_clip="soft_clip",
    bins="bins",
    filling="filling",
    log_target="log_target",
    offset_column="offset_column",
    recodings="recodings",
    right_answers="right_answers",
    forecast="forecast",
    lags="lags",
    time_column="time_column",
    horizon="horizon",
    series_column="series_column",
    known_input="known_input",
    aggregate="aggregate",
    period="period",
    absent="absent",
    hidden="hidden",
    activation="activation",
    steepness="steepness",
    output_activation="output_activation",
    output_steepness="output_steepness",
    members="members",
    weight_limit="weight_limit",
    initialization="initialization",
    interpreter="interpreter",
    epsilon="epsilon",
    threshold="threshold",
    show_memberships="show_memberships",
    tolerance="tolerance",
    coverage="coverage",
    costs="costs",
    positive_class="positive_class",
    decision_threshold="decision_threshold",
    capacity="capacity",
    capacity_batch_size="capacity_batch_size",
    weight_decay="weight_decay",
    early_stopping="early_stopping",
    optimizer="optimizer",
    bayesian="bayesian",
    measure="measure",
    weight_column="weight_column",
    balance_classes="balance_classes",
    learning_rate="learning_rate",
    momentum="momentum",
    batch_size="batch_size",
    epochs="epochs",
    check_every="check_every",
    patience="patience",
    validation_share="validation_share",
    restarts="restarts",
    seed="seed",
    score="score",
    breakdown_column="breakdown_column",
    test="test",
    folds="folds",
    repeats="repeats",
    test_share="test_share",
    group_column="group_column",
    same_entities="same_entities",
    test_order="test_order",
    deselected_inputs="deselected_inputs",
    split_seed="split_seed",
)
register_names(
    Experiment,
    "Setup",
    dataset="dataset",
    settings="settings",
    test_table="test_table",
    scale_column="scale_column",
    is_time_ordered="in_time_order",
)
