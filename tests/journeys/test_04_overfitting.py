"""An oversized network overfits the heart disease data; early stopping restores the best weights."""

import numpy as np

from neurosim.gui.canvas.rendering import render_svg


def test_overfitting_is_detected_and_early_stopping_restores_best_weights(driver):
    driver.open_source("heart_disease")
    driver.navigate_to("network")
    driver.click_button("Classic")
    driver.type_text("Hidden neurons", "100")
    train_page = driver.navigate_to("train")
    driver.type_text("Weight decay", "0")
    driver.find_widget("Early stopping").select_value("off")
    driver.click_button("Start training")
    driver.wait_for_jobs()
    overfitted_run = driver.document.run
    assert overfitted_run.model.ensemble.layer_sizes[1:-1] == (100,)
    assert "Overfitting:" in driver.get_visible_text()

    driver.click_button("Turn on early stopping")
    driver.wait_for_jobs()
    run = driver.document.run
    history = run.history
    best_index = int(np.argmin(history.validation_losses))
    assert history.restored_epoch == history.epochs[best_index] < history.epochs[-1]
    assert history.validation_losses[-1] > 1.1 * history.validation_losses[best_index]
    assert (
        f"lowest at epoch {np.ceil(history.restored_epoch):.0f}; those weights were kept"
        in driver.get_visible_text()
    )
    assert "Overfitting:" not in driver.get_visible_text()
    assert f"Kept: epoch {np.ceil(history.restored_epoch):.0f}".encode() in render_svg(
        train_page.curves.figure
    )

    # Only the weights of the best epoch reproduce the errors recorded for that epoch.
    table, model = run.effective_experiment.dataset.table, run.model
    row_indices = run.split.final_rows
    error = (
        ((model.predict(table, row_indices) - model.target.encode(table, row_indices)) ** 2)
        .sum(axis=1)
        .mean()
    )
    low, high = sorted((history.training_losses[best_index], history.validation_losses[best_index]))
    assert history.training_losses[-1] < low <= error <= high
