"""The inputs of the global model: standardised features, then indicators of whether some of them are known."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import ZERO, Floats, Mask, create_scalar
from roadice.models.features.feature_matrix import FEATURE_HISTORY_S, FEATURE_NAMES, FEATURE_SENSOR_GROUPS, SensorGroup

MAX_Z_SCORE = 6  # inputs are clipped here, so that a value far outside the training data has a bounded effect

# A missing feature is imputed with its mean. Each of these also has an indicator, which stands for its sensor.
INDICATED_FEATURES = (
    *("surface course 0", "surface course 2", "surface course 5", "surface yesterday 0", "surface over air usually 1"),
    *("ground 0", "ground over air 0", "air course 2", "dryness 0", "wind 0", "raining 0", "state 0", "grip 0"),
    *("films 0", "films 2", "near 0", "near 3"),
)
_INDICATED_COLUMNS = np.array([FEATURE_NAMES.index(name) for name in INDICATED_FEATURES])
INPUT_COLUMNS = np.r_[: len(FEATURE_NAMES), _INDICATED_COLUMNS]  # the column of the feature behind each input
INPUT_SENSOR_GROUPS, INPUT_HISTORY_S = FEATURE_SENSOR_GROUPS[INPUT_COLUMNS], FEATURE_HISTORY_S[INPUT_COLUMNS]
_NON_SURFACE_INPUT_MASK = (INPUT_SENSOR_GROUPS & SensorGroup.SURFACE == 0).astype(np.float32)
_MIN_INPUT, _MAX_INPUT = create_scalar(-MAX_Z_SCORE), create_scalar(MAX_Z_SCORE)
_MAX_LISTED_NAMES = 5  # in an error message


@dataclass(frozen=True)
class InputLayout:
    """The names of one model's inputs, in the order of its stored weights. This release must compute them all."""

    features: tuple[str, ...]
    indicated_features: tuple[str, ...]

    def __post_init__(self) -> None:
        supported = {*FEATURE_NAMES, *map(_format_indicator_name, INDICATED_FEATURES)}
        if unknown := [name for name in self.input_names if name not in supported]:
            raise ValueError(
                f"the model needs {len(unknown)} input features that this release does not compute, such as "
                f"{unknown[:_MAX_LISTED_NAMES]}: upgrade roadice, or train a new model"
            )
        if repeated := [name for name, count in Counter(self.input_names).items() if count > 1]:
            raise ValueError(f"the model lists these input features more than once: {repeated[:_MAX_LISTED_NAMES]}")

    @property
    def input_names(self) -> tuple[str, ...]:
        """The name of each input: the features, then the indicators."""
        return *self.features, *map(_format_indicator_name, self.indicated_features)


def _format_indicator_name(feature_name: str) -> str:
    return f"{feature_name} is known"


CURRENT_INPUT_LAYOUT = InputLayout(tuple(FEATURE_NAMES), INDICATED_FEATURES)


class FeatureScaler(NamedTuple):
    """Standardisation of the features. One that was constant or absent in training has a gain of 0, and no effect."""

    centre: Floats  # [feature]
    gain: Floats  # [feature]

    def transform_features(self, features: Floats, is_estimated: Mask) -> Floats:
        """Standardise, clip and impute the features, and append the indicators.

        Parameters
        ----------
        features : ndarray, shape (row, feature)
            In the order of `FEATURE_NAMES`; NaN where unknown.
        is_estimated : ndarray of bool, shape (row,)
            Rows without a valid road sensor. All inputs from that sensor, its history included, become 0.

        Returns
        -------
        ndarray, shape (row, input)
            In the order of `CURRENT_INPUT_LAYOUT`.
        """
        z_scores = (features - self.centre[None]) * self.gain[None]
        is_known = ~np.isnan(z_scores)
        clipped = np.minimum(np.maximum(z_scores, _MIN_INPUT), _MAX_INPUT)
        indicators = is_known.take(_INDICATED_COLUMNS, axis=1) & (self.gain[_INDICATED_COLUMNS] > ZERO)
        inputs = np.concatenate([np.where(is_known, clipped, ZERO), indicators], axis=1, dtype=np.float32)
        if np.count_nonzero(is_estimated):
            inputs[is_estimated] *= _NON_SURFACE_INPUT_MASK
        return inputs
