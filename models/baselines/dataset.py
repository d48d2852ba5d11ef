"""Training samples for the baselines that predict surface temperature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from roadice.models.baselines.estimators import Estimator
from roadice.models.baselines.features import MinMaxScaler, read_inputs
from roadice.models.baselines.fitted_model import OutputModel, OutputType
from roadice.models.baselines.methods import InsufficientDataError
from roadice.models.domain.arrays import MINUTE, Floats, Indices, Mask, Timestamps
from roadice.models.features.labels import interpolate_surface_temp_c
from roadice.models.features.signals import Signals

MIN_SAMPLE_COUNT = 48  # empirical: 12 hours of readings at 15-minute intervals


@dataclass(frozen=True, eq=False)
class TemperatureSamples:
    """One station's training samples, in chronological order."""

    input_names: tuple[str, ...]
    leads_min: tuple[int, ...]
    reference_input: str | None
    scaler: MinMaxScaler
    features: Floats  # (sample, input), scaled
    targets: Floats  # (sample, lead), in °C, minus the reference input if there is one
    is_holdout: Mask  # (sample,): the validation set of the hyperparameter search

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | Indices | Mask) -> Self:
        return replace(self, features=self.features[rows], targets=self.targets[rows], is_holdout=self.is_holdout[rows])

    def build_output_model(self, estimator: Estimator, description: str) -> OutputModel:
        """Combine an estimator with the inputs and preprocessing of these samples.

        Parameters
        ----------
        estimator : Estimator
            Trained on `features` and `targets`.
        description : str
            The selected hyperparameters, for display.

        Returns
        -------
        OutputModel
            A model of surface temperature in °C.
        """
        return OutputModel(
            output_type=OutputType.SURFACE_TEMP_C,
            leads_min=self.leads_min,
            input_names=self.input_names,
            estimator=estimator,
            description=description,
            scaler=self.scaler,
            reference_input=self.reference_input,
        )


def build_samples(
    signals: Signals,
    timestamps: Timestamps,
    input_names: Sequence[str],
    leads_min: Sequence[int],
    reference_input: str | None,
    *,
    impute: bool,
) -> TemperatureSamples:
    """Build a sample for each timestamp at which all targets are known.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    timestamps : ndarray, shape (n,)
        Ascending issue times, in seconds since 1970.
    input_names : sequence of str
        The features.
    leads_min : sequence of int
        The lead of each target, in minutes.
    reference_input : str or None
        An input in °C to subtract from the targets.
    impute : bool
        Whether missing inputs are replaced with the median. Otherwise their samples are dropped.

    Returns
    -------
    TemperatureSamples
        At most n samples, of which the latest third is the holdout.

    Raises
    ------
    InsufficientDataError
        If there are fewer than `MIN_SAMPLE_COUNT` samples, or no usable inputs.
    """
    features = read_inputs(signals, input_names, timestamps)
    targets = interpolate_surface_temp_c(signals, timestamps[:, None] + MINUTE * np.array(leads_min))
    if reference_input:
        targets -= read_inputs(signals, [reference_input], timestamps)
    is_complete = ~np.isnan(targets if impute else np.c_[features, targets]).any(axis=1)
    features, targets = features[is_complete], targets[is_complete]
    has_inputs = bool(input_names) and not np.isnan(features).all(axis=0).any()
    if len(targets) < MIN_SAMPLE_COUNT or not has_inputs:
        raise InsufficientDataError(
            f"training needs {MIN_SAMPLE_COUNT} readings with a surface temperature and weather inputs; "
            f"found {len(targets) if has_inputs else 0}"
        )
    scaler = MinMaxScaler.from_features(features, impute=impute)
    # The holdout is the latest third: hyperparameters selected on interleaved periods did worse later in the season.
    is_holdout = np.arange(len(targets)) >= len(targets) * 2 // 3
    return TemperatureSamples(
        tuple(input_names),
        tuple(leads_min),
        reference_input,
        scaler,
        scaler.scale_features(features),
        targets,
        is_holdout,
    )
