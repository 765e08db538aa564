"""Identifiers of background jobs."""

from enum import Enum, auto


class JobKind(Enum):
    """Purpose of a job. At most one job of each kind is active: starting another cancels it."""

    # Files and clipboard
    READ = auto()
    SAVE = auto()
    AUTOSAVE = auto()
    EXPORT = auto()
    COPY_TABLE = auto()

    # Data
    COLUMN_SUMMARIES = auto()
    DATA_ISSUES = auto()
    ROW_USAGE = auto()
    STEP_PREVIEW = auto()
    UPDATE_TABLE = auto()
    SCATTER_PLOT = auto()
    DISTRIBUTION = auto()
    CORRELATIONS = auto()
    FIND_ROWS = auto()

    # Training and search
    TRAIN = auto()
    TRAINING_ESTIMATE = auto()
    NETWORK_PREVIEW = auto()
    AUTOMATIC_SCHEDULE = auto()
    SIMULATOR_SAMPLE = auto()
    FIT_PLOT = auto()
    ERROR_SURFACE = auto()
    SECOND_ERROR_SURFACE = auto()
    SEARCH = auto()
    SEARCH_ESTIMATE = auto()
    SEARCH_DIAGNOSTICS = auto()
    CANDIDATE_FIT = auto()

    # Evaluation
    TEST_RESULTS = auto()
    RUN_SCORES = auto()
    RUN_COMPARISON = auto()
    RUN_TABLE = auto()
    INTERPRETER_RANKING = auto()
    THRESHOLD_EFFECT = auto()

    # Lipschitz analysis
    EXPERIMENT_ANALYSIS = auto()
    RUN_ANALYSIS = auto()
    ARCHITECTURE_BOUND = auto()

    # Inspection and pruning
    IMPORTANCE = auto()
    EFFECTS = auto()
    SHAPLEY_VALUES = auto()
    WHAT_IF = auto()
    BEST_INPUTS = auto()
    SCENARIOS = auto()
    PRUNE = auto()
    TEST_PRUNED_NETWORK = auto()

    # Prediction
    PREDICT = auto()
    DECISION = auto()
    TIME_SERIES = auto()
    FORECAST = auto()
