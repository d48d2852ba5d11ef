"""The hyperparameters of the MLP ensembles. All are empirical.

A winter has only a few dozen independent weather situations, however many readings it has. An MLP can identify them
by any input that changes slowly or equally at all stations, and then memorises their outcomes. Most of these settings
therefore regularise: noise on slow inputs, a group lasso penalty on the inputs, and dropout.
"""

from dataclasses import dataclass, replace

import numpy as np

from roadice.models.domain.arrays import Floats, Mask
from roadice.models.domain.horizon import TRAJECTORY_LEADS_H
from roadice.models.features.feature_matrix import FEATURE_GROUPS, FEATURE_NAMES, FeatureGroup
from roadice.models.inference.input_layout import INPUT_COLUMNS

_EQUAL_SHARE_LEAD_H = 9  # the weight of a member for long leads grows with the lead, and here equals each other one's


@dataclass(frozen=True)
class MemberConfig:
    """The settings that differ between an ensemble's members. Different seeds alone give nearly identical MLPs."""

    input_penalty: float = 0  # the group lasso coefficient, which drives the weights of useless inputs to zero
    long_lead_weight: float = 1  # the loss weight of leads beyond LONG_LEAD_MIN, which overfit most
    favour_recent: bool = True  # whether recent cases are sampled more often
    step_factor: float = 1  # on the ensemble's number of optimiser steps
    # Long leads have few independent cases, so they gain from a strongly regularised member that would blur short ones.
    is_for_long_leads: bool = False


@dataclass(frozen=True)
class EnsembleConfig:
    """The architecture and optimiser settings of one ensemble."""

    members: tuple[MemberConfig, ...]
    max_steps: int
    learning_rate: float
    weight_decay: float
    dropout: float
    noise_by_group: dict[FeatureGroup, float]  # in standard deviations; a group that is not listed is not used
    width: int = 128

    def compute_lead_shares(self) -> Floats:
        """Return each member's share in the mean, as [member, 1 + lead]."""
        long_lead_weights = (TRAJECTORY_LEADS_H / _EQUAL_SHARE_LEAD_H) ** 2
        weights = np.where([[member.is_for_long_leads] for member in self.members], long_lead_weights, 1)
        return np.asarray(weights / weights.sum(axis=0))

    def get_input_noise(self) -> Floats:
        """Return each input's noise level in standard deviations: 0 for a missing-value indicator, NaN if unused."""
        feature_noise = np.array([self.noise_by_group.get(group, np.nan) for group in FEATURE_GROUPS], dtype=np.float32)
        input_noise = feature_noise[INPUT_COLUMNS]
        input_noise[len(FEATURE_NAMES) :] *= 0  # multiplication preserves NaN
        return input_noise

    def get_input_mask(self) -> Mask:
        """Return whether the ensemble uses each input."""
        return ~np.isnan(self.get_input_noise())


TEMPERATURE_CONFIG = EnsembleConfig(
    members=(
        MemberConfig(input_penalty=2e-3, long_lead_weight=0.3),
        MemberConfig(input_penalty=5e-4, long_lead_weight=0.05),
        MemberConfig(
            input_penalty=1.2e-2, long_lead_weight=2, favour_recent=False, step_factor=0.5, is_for_long_leads=True
        ),
    ),
    max_steps=1500,
    learning_rate=6e-3,
    weight_decay=0.3,
    dropout=0.1,
    noise_by_group={
        FeatureGroup.SHORT_TERM: 0.05,
        FeatureGroup.THERMAL: 0.05,
        FeatureGroup.ABSOLUTE_TEMP: 1.0,
        FeatureGroup.SYNOPTIC: 1.0,
        FeatureGroup.SITE_HISTORY: 1.0,
    },
)
VIRTUAL_SENSOR_CONFIG = replace(TEMPERATURE_CONFIG, members=(MemberConfig(input_penalty=2e-3),))
EVENT_CONFIG = EnsembleConfig(
    members=(
        MemberConfig(input_penalty=1e-4, long_lead_weight=0.2, favour_recent=False, step_factor=2),
        MemberConfig(input_penalty=1e-4, long_lead_weight=0.5),
        MemberConfig(input_penalty=2e-3, favour_recent=False, step_factor=0.6, is_for_long_leads=True),
    ),
    max_steps=1200,
    learning_rate=5e-3,
    weight_decay=0.7,
    dropout=0.3,
    noise_by_group={FeatureGroup.SHORT_TERM: 0.3, FeatureGroup.ABSOLUTE_TEMP: 0.3, FeatureGroup.SITE_HISTORY: 0.3},
)
ENSEMBLE_CONFIGS = (TEMPERATURE_CONFIG, VIRTUAL_SENSOR_CONFIG, EVENT_CONFIG)  # in the order of GlobalModel.ensembles
