"""A baseline method trained for one station, and its file format."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np

from roadice.models.baselines.estimators import ESTIMATOR_TYPES_BY_TAG, Estimator
from roadice.models.baselines.features import MinMaxScaler, read_inputs
from roadice.models.domain.arrays import Floats, Timestamps
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.features.signals import Signals
from roadice.models.scorecard import SCORED_LEADS_MIN

BASELINE_LEADS_MIN = (0, 15, *SCORED_LEADS_MIN)  # the papers' leads, then those at which the main model is scored
_BAND_EDGES = (0.1, 0.5, 0.9)  # from the paper that `logistic` implements
_TAGS_BY_TYPE = {estimator_type: tag for tag, estimator_type in ESTIMATOR_TYPES_BY_TAG.items()}


class OutputType(IntEnum):
    """What a baseline predicts. The numbers are stored, and the names match the protobuf enum `Measure`."""

    SURFACE_TEMP_C = 0  # at lead 0, estimated without the surface sensor
    ICE_CHANCE = 1  # the probability of ice at lead 0, and of an onset within each later lead
    MINUTES_TO_ICE = 2  # conditional on an onset within the lead


class ProbabilityBand(IntEnum):
    """The colour that `logistic` gives to the current probability of ice. Risk levels go by lead time instead."""

    NONE = 0
    YELLOW = 1
    ORANGE = 2
    RED = 3


@dataclass(frozen=True, eq=False)
class OutputModel:
    """An estimator for one output type, with its inputs and their preprocessing."""

    output_type: OutputType
    leads_min: tuple[int, ...]  # of the estimator's outputs
    input_names: tuple[str, ...]
    estimator: Estimator
    description: str  # the selected hyperparameters and inputs, for display
    scaler: MinMaxScaler | None = None
    reference_input: str | None = None  # if set, the estimator predicts the difference from this input

    def predict_output(self, signals: Signals, timestamps: Timestamps) -> Floats:
        """Predict this model's output type.

        Parameters
        ----------
        signals : Signals
            The station's signals.
        timestamps : ndarray, shape (sample,)
            Issue times, in seconds since 1970.

        Returns
        -------
        ndarray, shape (sample, len(leads_min))
            °C, a probability or minutes, according to `output_type`. NaN where a required input is missing.
        """
        features = read_inputs(signals, self.input_names, timestamps)
        if self.scaler:
            features = self.scaler.scale_features(features)
        predictions = self.estimator.predict(features)
        if self.scaler:
            predictions[np.isnan(features).any(axis=1)] = np.nan
        if self.output_type is OutputType.MINUTES_TO_ICE:
            predictions = predictions.clip(0, self.leads_min)
        if self.reference_input:
            return predictions + read_inputs(signals, [self.reference_input], timestamps)
        return predictions


@dataclass(frozen=True, eq=False)
class BaselineModel:
    """All output models of one method at one station. The first is for the paper's own task."""

    output_models: tuple[OutputModel, ...]

    @property
    def summary(self) -> str:
        """The hyperparameters and inputs that were selected for the paper's own task."""
        return self.output_models[0].description

    def predict_outputs(self, signals: Signals, timestamps: Timestamps) -> Floats:
        """Predict every output type at every lead.

        Parameters
        ----------
        signals : Signals
            The station's signals.
        timestamps : ndarray, shape (sample,)
            Issue times, in seconds since 1970.

        Returns
        -------
        ndarray, shape (sample, OutputType, BASELINE_LEADS_MIN)
            °C, a probability or minutes, according to the output type. NaN where the method has no prediction.
        """
        predictions = create_missing_outputs(len(timestamps))
        for model in self.output_models:
            lead_indices = np.searchsorted(BASELINE_LEADS_MIN, model.leads_min)
            predictions[:, model.output_type, lead_indices] = model.predict_output(signals, timestamps)
        # Current ice makes an onset certain at every lead. Each lead has its own model, so monotonicity is enforced.
        is_icy = read_inputs(signals, ["ice"], timestamps) == 1
        onset_probability = predictions[:, OutputType.ICE_CHANCE, 1:]
        monotonic = np.fmax.accumulate(np.where(is_icy, 1, onset_probability), axis=1)
        np.copyto(onset_probability, monotonic, where=~np.isnan(onset_probability))
        predictions[is_icy[:, 0], OutputType.MINUTES_TO_ICE] *= 0  # NaN stays NaN
        return predictions

    def to_bytes(self) -> bytes:
        """Serialise the model as safetensors, with its arrays named `MODEL_INDEX.GROUP.FIELD_INDEX`."""
        headers, arrays = [], dict[str, Any]()
        for index, model in enumerate(self.output_models):
            headers.append(
                {
                    "says": model.output_type,
                    "leads_min": model.leads_min,
                    "inputs": model.input_names,
                    "learner": _TAGS_BY_TYPE[type(model.estimator)],
                    "chosen": model.description,
                    "scale": model.scaler is not None,
                    "anchor": model.reference_input,
                }
            )
            for group, fields in (("learner", model.estimator), ("scale", model.scaler or ())):
                arrays |= {f"{index}.{group}.{field_index}": array for field_index, array in enumerate(fields)}
        return pack_tensors({"parts": headers}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialise a model.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`.

        Returns
        -------
        BaselineModel
        """
        header, arrays = unpack_tensors(data)
        return cls(tuple(_decode_output_model(part, arrays, index) for index, part in enumerate(header["parts"])))


def create_missing_outputs(sample_count: int) -> Floats:
    """Allocate an array in the layout of `BaselineModel.predict_outputs`.

    Parameters
    ----------
    sample_count : int
        The length of the first axis.

    Returns
    -------
    ndarray, shape (sample_count, OutputType, BASELINE_LEADS_MIN)
        All NaN.
    """
    return np.full((sample_count, len(OutputType), len(BASELINE_LEADS_MIN)), np.nan, dtype=np.float32)


def classify_probability(probability: float) -> ProbabilityBand:
    """Return the colour band of a probability of ice.

    Parameters
    ----------
    probability : float
        From 0 to 1.

    Returns
    -------
    ProbabilityBand
        Yellow from 0.1, orange from 0.5 and red from 0.9.
    """
    return ProbabilityBand(sum(probability >= edge for edge in _BAND_EDGES))


def _decode_output_model(header: Mapping[str, Any], arrays: Mapping[str, Floats], index: int) -> OutputModel:
    def decode_group(group: str, tuple_type: Any) -> Any:
        field_count = len(tuple_type._fields)
        return tuple_type(*(arrays[f"{index}.{group}.{field_index}"] for field_index in range(field_count)))

    return OutputModel(
        output_type=OutputType(header["says"]),
        leads_min=tuple(header["leads_min"]),
        input_names=tuple(header["inputs"]),
        estimator=decode_group("learner", ESTIMATOR_TYPES_BY_TAG[header["learner"]]),
        description=header["chosen"],
        scaler=decode_group("scale", MinMaxScaler) if header["scale"] else None,
        reference_input=header["anchor"],
    )
