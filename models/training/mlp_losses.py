"""The training losses of the MLPs. Their weights are empirical."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN, LONG_LEAD_MIN
from roadice.models.inference.ensemble import (
    DEFAULT_SOLAR_GAIN,
    HAZARD_BASIS,
    HAZARD_OFFSET,
    LEAD_STEPS_H,
    SOLAR_GAIN_BASIS,
    TRAJECTORY_OUTPUT_COUNT,
)

_HUBER_DELTA = 0.3  # smooths the absolute error near 0, where its sign is noise
_TAIL_PROBABILITY = 0.1  # on each side of the 80% prediction interval
_INTERVAL_LOSS_WEIGHT = 0.3
_MIN_CUMULATIVE_HAZARD = 1e-6  # keeps the logarithm finite
# Shape (Event, lead). Ice has the largest weight because it is rarest; long leads are the least predictable.
_EVENT_LOSS_WEIGHTS = np.outer([1.2, 8, 4], np.where(LEADS_MIN > LONG_LEAD_MIN, 0.3, 1)).astype(np.float32)


def compute_trajectory_loss(outputs: Tensor, targets: Tensor, weights: Tensor, solar_warming: Tensor) -> Tensor:
    """Return the pseudo-Huber loss of the median plus the pinball loss of the prediction interval.

    The interval's loss has no gradient with respect to the median.

    Parameters
    ----------
    outputs : Tensor, shape (case, output)
        The raw outputs of a temperature MLP.
    targets : Tensor, shape (case, 1 + lead)
        The observed change in road temperature, divided by the typical change over that lead.
    weights : Tensor, shape (case, 1 + lead)
        Loss weights; 0 for an unknown target.
    solar_warming : Tensor, shape (case, 1 + lead)
        The change that a clear sky would cause, in the unit of `targets`.

    Returns
    -------
    Tensor
        The weighted mean, a scalar.
    """
    change, lower_width, upper_width, solar_gain = torch.split(outputs, TRAJECTORY_OUTPUT_COUNT // 3, dim=1)
    error = targets - change - (solar_gain @ torch.from_numpy(SOLAR_GAIN_BASIS) + DEFAULT_SOLAR_GAIN) * solar_warming
    lower_error = error.detach() + functional.softplus(lower_width + 1)
    upper_error = error.detach() - functional.softplus(upper_width + 1)
    pinball_loss = (
        _TAIL_PROBABILITY * lower_error + (-lower_error).relu() - _TAIL_PROBABILITY * upper_error + upper_error.relu()
    )
    return (((error.square() + _HUBER_DELTA**2).sqrt() + _INTERVAL_LOSS_WEIGHT * pinball_loss) * weights).mean()


def compute_hazard_loss(outputs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Return the log loss of the probability that each event occurs by each lead.

    Parameters
    ----------
    outputs : Tensor, shape (case, output)
        The raw outputs of an event MLP, which parameterise hazard rates per hour.
    labels : Tensor, shape (case, Event, lead)
        1 if the event occurred by that lead, and otherwise 0.
    weights : Tensor, shape (case, Event, lead)
        Loss weights; 0 for an unknown label.

    Returns
    -------
    Tensor
        The weighted mean, a scalar.
    """
    coefficients = outputs.view(len(outputs), len(Event), -1)
    hazard_rates = functional.softplus(coefficients @ torch.from_numpy(HAZARD_BASIS) + HAZARD_OFFSET)
    cumulative_hazard = (hazard_rates * torch.from_numpy(LEAD_STEPS_H)).cumsum(dim=2) + _MIN_CUMULATIVE_HAZARD
    log_loss = (1 - labels) * cumulative_hazard - labels * torch.log(-torch.expm1(-cumulative_hazard))
    return (log_loss * weights * torch.from_numpy(_EVENT_LOSS_WEIGHTS)).mean()
