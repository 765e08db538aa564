import numpy as np
import pytest

from neurosim import api
from neurosim.core.progress import StopRequested
from neurosim.model_selection import cross_validation
from neurosim.presentation.headline import describe_provisional_score


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.setattr(cross_validation, "_MIN_SECONDS_FOR_PROVISIONAL_SCORE", 0)
    monkeypatch.setattr("neurosim.engine.training.YIELD_SECONDS", 0)
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    return api.prepare({"x": x, "y": x + rng.normal(size=100)}, "y", members=2, epochs=5).experiment


def _advance_to_provisional_run(steps):
    return next(run for progress in steps if (run := getattr(progress.partial, "provisional_run", None)))


def test_provisional_run_has_the_final_model_and_the_first_folds(experiment):
    steps = cross_validation.train_and_test(experiment)
    provisional = _advance_to_provisional_run(steps)
    run = _run_until_done(steps, next)
    assert provisional.model is run.model and run.is_complete and not provisional.is_complete
    assert np.array_equal(provisional.out_of_fold.predictions, run.out_of_fold.predictions[:30])
    rmse = np.sqrt(np.mean((provisional.out_of_fold.predictions - provisional.test_targets) ** 2))
    text = describe_provisional_score(provisional)
    assert text.startswith("Provisional score, from 3 of 10 folds: RMSE ")
    assert float(text.split()[-1].rstrip(".")) == pytest.approx(rmse, rel=0.01)


def test_stopping_after_the_provisional_score_keeps_its_folds(experiment):
    steps = cross_validation.train_and_test(experiment)
    _advance_to_provisional_run(steps)
    run = _run_until_done(steps, lambda generator: generator.throw(StopRequested()))
    assert not run.is_complete and set(run.out_of_fold.folds) == {0, 1, 2}


def _run_until_done(steps, advance):
    try:
        while True:
            advance(steps)
    except StopIteration as stop_iteration:
        return stop_iteration.value
