"""The training data of the MLPs and trees, and the input masking that makes them robust to missing sensors."""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import DAY, MINUTE, Floats, Indices, Mask
from roadice.models.features.feature_matrix import SensorGroup
from roadice.models.inference.input_layout import INPUT_HISTORY_S, INPUT_SENSOR_GROUPS, FeatureScaler
from roadice.models.training.dataset import Dataset

# All values are empirical.
COLD_ROAD_LIMIT_C = 5  # on warmer roads events are so rare that the cases are subsampled
SITE_DROPOUT_RATE = 0.2  # the fraction of cases trained without site parameters, as a new station has none
_SENSOR_DROPOUT_RATE = 0.05
_JOINT_GRIP_DROPOUT_RATE = 0.7  # given a masked surface state: one instrument often measures both
_HISTORY_DROPOUT_RATE = 0.08
_MAX_SQRT_HISTORY_DAYS = 1.1  # the square root is drawn uniformly, which favours short histories
_HISTORY_OFFSET_S = 15 * MINUTE  # subtracted, so that some stations have only their first reading


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The input that all training tasks share.

    Attributes
    ----------
    dataset : Dataset
        The training cases.
    site_indices : ndarray of int, shape (case,)
        Each case's row in the site tables, or -1 to train it without site parameters.
    scaler : FeatureScaler
        The standardisation of the features.
    site_event_offsets : ndarray, shape (site, EMBEDDING_WIDTH)
        The result of `compute_site_event_offsets`.
    """

    dataset: Dataset
    site_indices: Indices
    scaler: FeatureScaler
    site_event_offsets: Floats

    @property
    def site_count(self) -> int:
        return len(self.site_event_offsets)


def sample_feature_masks(rng: np.random.Generator, mask_count: int, *, mask_surface: bool) -> tuple[Mask, Mask]:
    """Draw input masks that imitate stations with missing sensors or a short history.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    mask_count : int
        The number of masks.
    mask_surface : bool
        Whether the road temperature sensor may be masked too.

    Returns
    -------
    is_visible : ndarray of bool, shape (mask, input)
        True for the inputs that are kept.
    is_state_masked : ndarray of bool, shape (mask,)
        Whether each mask removes the surface state.
    """
    groups = [group for group in SensorGroup if mask_surface or group is not SensorGroup.SURFACE]
    masked_groups = (rng.random((mask_count, len(groups))) < _SENSOR_DROPOUT_RATE) @ np.array(groups)  # bit flags
    is_state_masked = masked_groups & SensorGroup.STATE > 0
    masked_groups[is_state_masked & (rng.random(mask_count) < _JOINT_GRIP_DROPOUT_RATE)] |= SensorGroup.GRIP
    short_history_s = np.maximum(rng.uniform(0, _MAX_SQRT_HISTORY_DAYS, mask_count) ** 2 * DAY - _HISTORY_OFFSET_S, 0)
    history_s = np.where(rng.random(mask_count) < _HISTORY_DROPOUT_RATE, short_history_s, np.inf)
    has_sensors = masked_groups[:, None] & INPUT_SENSOR_GROUPS == 0
    return has_sensors & (history_s[:, None] >= INPUT_HISTORY_S), is_state_masked
