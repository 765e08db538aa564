"""Fit requests with loaded data and initial weights."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.engine.adaptive_schedule import AdaptiveSchedule
from neurosim.engine.defaults import build_schedule
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.feature_scaling import FeatureScaling, fit_feature_scaling
from neurosim.engine.fit_request import EarlyStoppingMode, FitRequest, Objective, Samples, TrainingConfig
from neurosim.engine.initialization import adapt_layers_to_samples, initialize_layers
from neurosim.engine.network import ParameterLayout
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.engine.optimizers.adaptive_muon import AdaptiveMuon
from neurosim.engine.skip_connection import reserve_skip_units, supports_skip_connection


def build_parameter_layout(request: FitRequest, input_count: int, output_count: int) -> ParameterLayout:
    architecture = request.architecture
    return ParameterLayout(
        (input_count, *architecture.hidden_sizes, output_count),
        architecture.activations,
        architecture.steepness,
    )


def supports_adaptive_training(request: FitRequest, config: TrainingConfig) -> bool:
    """Return whether `request` gets adaptive training, provided that it has validation rows."""
    return config.is_adaptive_for(request.architecture) and request.initial_ensemble is None


class FitState:
    """A `FitRequest` with its samples, schedule and initial weights.

    Layers use the layout of `network.py`: (members, units, 1 + inputs).
    """

    def __init__(
        self, request: FitRequest, samples: Samples, objective: Objective, config: TrainingConfig
    ) -> None:
        self.request, self.samples = request, samples
        self.member_count = request.architecture.member_count
        self.layout = build_parameter_layout(request, samples.inputs.shape[1], samples.targets.shape[1])
        if request.initial_ensemble is not None and (
            request.initial_ensemble.layer_sizes,
            request.initial_ensemble.member_count,
        ) != (
            self.layout.layer_sizes,
            self.member_count,
        ):
            raise UserError("The trained network no longer fits these settings. Train a new one.")
        validation_counts = [len(row_indices) for row_indices in samples.validation_indices]
        self.has_validation_rows = bool(validation_counts) and min(validation_counts) > 0
        self.training_row_count = len(samples.inputs) - min(validation_counts, default=0)
        if max(validation_counts, default=0) >= len(samples.inputs):
            raise UserError("No rows are left to train on. Add rows or set fewer aside.")
        self.uses_early_stopping = self.has_validation_rows and config.early_stopping != EarlyStoppingMode.OFF
        is_adaptive = self.has_validation_rows and supports_adaptive_training(request, config)
        self.schedule, self.steps_per_epoch = build_schedule(
            config,
            request.architecture,
            self.training_row_count,
            min(validation_counts, default=0),
            is_adaptive,
        )
        self.optimizer_class = optimizer = AdaptiveMuon if is_adaptive else OPTIMIZERS[config.optimizer]
        cost_arguments = (self.layout, self.schedule.batch_size or self.training_row_count)
        self.step_seconds, self.working_bytes = (
            optimizer.estimate_step_seconds(*cost_arguments),
            optimizer.estimate_working_bytes(*cost_arguments),
        )
        rng = np.random.default_rng(request.seed)
        self.shuffle_seeds = rng.integers(1 << 62, size=self.member_count).tolist()
        self.layers = (
            _to_augmented_layers(request.initial_ensemble)
            if request.initial_ensemble
            else initialize_layers(self.layout, self.member_count, config.initialization, rng)
        )
        self.adaptive_schedule: AdaptiveSchedule | None = None
        self.feature_scaling: FeatureScaling | None = None
        if is_adaptive:
            self.adaptive_schedule = AdaptiveSchedule(
                self.schedule.evaluation_steps, self.steps_per_epoch, config.stops_adaptively
            )
            self.feature_scaling = fit_feature_scaling(samples, self.member_count)
            adapt_layers_to_samples(self.layers, self.layout, samples, self.feature_scaling)
        self.has_skip_connection = is_adaptive and supports_skip_connection(request, self.layout, objective)
        if self.has_skip_connection:
            reserve_skip_units(self.layers)
        self.frozen_masks = None
        if request.initial_ensemble is not None and request.frozen_mask is not None:
            self.frozen_masks = _to_augmented_layers(
                request.initial_ensemble.with_parameters(request.frozen_mask.astype(bool))
            )

    @property
    def last_step(self) -> int:
        return self.adaptive_schedule.last_step if self.adaptive_schedule else self.schedule.step_count

    def estimate_last_step(self, step: int) -> float:
        """Estimate the final step count, given that `step` steps are complete."""
        if self.adaptive_schedule:
            return self.adaptive_schedule.estimate_last_step(step)
        return self.optimizer_class.estimate_step_count(self.layout, self.schedule.step_count)

    def build_ensemble(self, layers: list[Array]) -> Ensemble:
        if self.feature_scaling is not None:
            layers = [self.feature_scaling.fold_into_layer(layers[0]), *layers[1:]]
        layer_specs = zip(layers, self.layout.activations, self.layout.steepness, strict=True)
        return Ensemble(
            tuple(
                Layer(
                    layer[:, :, 1:].mT.astype(np.float32, order="C"),
                    layer[:, :, 0].astype(np.float32),
                    activation,
                    steepness,
                )
                for layer, activation, steepness in layer_specs
            )
        )


def _to_augmented_layers(ensemble: Ensemble) -> list[Array]:
    return [np.concatenate([layer.biases[:, :, None], layer.weights.mT], axis=2) for layer in ensemble.layers]


@dataclass(frozen=True)
class MemberRef:
    """Identifies one network of a `NetworkBatch` by request index and ensemble member index."""

    request_index: int
    fit_state: FitState
    member_index: int

    def slice_layers(self, layers: list[Array], network_index: int) -> list[Array]:
        """Return unpadded views of network `network_index` in the padded `layers` of a batch."""
        sizes = pairwise(self.fit_state.layout.layer_sizes)
        return [
            layer[network_index, :unit_count, : 1 + input_count]
            for layer, (input_count, unit_count) in zip(layers, sizes, strict=True)
        ]
