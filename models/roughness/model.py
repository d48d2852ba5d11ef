"""Trained roughness models, and their file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError

from roadice.models.baselines.estimators import RbfRegressor, TreeEnsemble
from roadice.models.baselines.features import MinMaxScaler, is_informative
from roadice.models.domain.arrays import Doubles
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.roughness.baselines import SigmoidMlp, fit_logistic_curve, fit_network
from roadice.models.roughness.dataset import RoughnessDataset, get_source_column
from roadice.models.roughness.ensemble import AveragingEnsemble, fit_ensemble

_MIN_KNOWN_FRACTION = 0.2  # empirical: an input that is known in fewer visits is not used
_RANGE_MARGIN = 0.5  # empirical: a value this many training ranges beyond the training range is an outlier
_PREDICTION_BATCH_SIZE = 4000  # bounds the memory of the kernel matrix

# The tags and the order of each type's fields are stored in model files, so neither may change.
_TYPES_BY_TAG: dict[str, Any] = {
    "Scale": MinMaxScaler,
    "SigmoidNet": SigmoidMlp,
    "Blend": AveragingEnsemble,
    "Trees": TreeEnsemble,
    "Kernel": RbfRegressor,
}
_TAGS_BY_TYPE = {stored_type: tag for tag, stored_type in _TYPES_BY_TAG.items()}


class RoughnessModelType(StrEnum):
    """The values are stored, and are accepted by `roadice roughness fit --model`."""

    BLEND = "blend"
    NETWORK = "network"
    CURVE = "curve"


@dataclass(frozen=True, eq=False)
class RoughnessEstimator:
    """A regressor with its inputs, and the transforms of its features and target."""

    input_names: tuple[str, ...]
    uses_previous_iri: bool
    scaler: MinMaxScaler
    iri_range: Doubles  # the minimum and the maximum in training
    regressor: SigmoidMlp | AveragingEnsemble

    @classmethod
    def fit(cls, model_type: RoughnessModelType, visits: RoughnessDataset, *, uses_previous_iri: bool) -> Self:
        """Train an estimator.

        Errors grow with the IRI, so the ensemble predicts its logarithm, or that of its ratio to the previous IRI.
        The network and the curve predict the IRI scaled to [0, 1].

        Parameters
        ----------
        model_type : RoughnessModelType
        visits : RoughnessDataset
            Each has a positive IRI and, if it is used, a positive previous IRI.
        uses_previous_iri : bool
            Whether the previous IRI and the changes since then are inputs.

        Returns
        -------
        RoughnessEstimator

        Raises
        ------
        ValueError
            If every input is constant or mostly missing.
        """
        is_ensemble = model_type is RoughnessModelType.BLEND
        uses_derived_inputs = uses_previous_iri or is_ensemble
        candidates = visits.get_columns(uses_previous_iri=uses_previous_iri) if uses_derived_inputs else visits.inputs
        input_names = tuple(name for name, values in candidates.items() if is_informative(values, _MIN_KNOWN_FRACTION))
        if not input_names:
            raise ValueError(f"no input varies between sections: all {len(candidates)} are constant or mostly missing")
        raw_features = visits.build_matrix(input_names).astype(np.float32)
        scaler = MinMaxScaler.from_features(raw_features, impute=True)
        features = scaler.scale_features(raw_features).astype(np.float64)
        iri_range = np.array([visits.iri.min(), visits.iri.max()])
        regressor: SigmoidMlp | AveragingEnsemble
        if is_ensemble:
            targets = np.log(visits.iri / (visits.previous_iri if uses_previous_iri else 1))
            regressor = fit_ensemble(features, targets, visits.section_ids)
        else:
            fit_regressor = fit_network if model_type is RoughnessModelType.NETWORK else fit_logistic_curve
            regressor = fit_regressor(features, np.interp(visits.iri, iri_range, [0, 1]), visits.section_ids)
        return cls(input_names, uses_previous_iri, scaler, iri_range, regressor)

    def predict(self, visits: RoughnessDataset) -> Doubles:
        """Estimate the IRI of each visit.

        Parameters
        ----------
        visits : RoughnessDataset
            Missing inputs are imputed.

        Returns
        -------
        ndarray, shape (visit,)
            In the unit of the training IRI.
        """
        return self.predict_from_matrix(visits.build_matrix(self.input_names), visits.previous_iri)

    def predict_from_matrix(self, raw_features: Doubles, previous_iri: Doubles) -> Doubles:
        """Estimate the IRI from a feature matrix.

        Parameters
        ----------
        raw_features : ndarray, shape (visit, input)
            Unscaled, in the order of `input_names`. NaN is imputed.
        previous_iri : ndarray, shape (visit,)
            In the unit of the training IRI. Ignored unless `uses_previous_iri`.

        Returns
        -------
        ndarray, shape (visit,)
            In the unit of the training IRI.
        """
        features = self.scaler.scale_features(raw_features.astype(np.float32)).astype(np.float64)
        batches = np.array_split(features, 1 + len(features) // _PREDICTION_BATCH_SIZE)
        outputs = np.concatenate([self.regressor.predict(batch) for batch in batches])
        if isinstance(self.regressor, AveragingEnsemble):
            return np.asarray(np.exp(outputs) * (previous_iri if self.uses_previous_iri else 1))
        return np.asarray(np.interp(outputs, [0, 1], self.iri_range))


@dataclass(frozen=True, eq=False)
class SelectedModel:
    """The best estimator of one task, with its 80% prediction interval."""

    model_type: RoughnessModelType
    estimator: RoughnessEstimator
    interval_factors: tuple[float, float]  # the 10th and 90th percentiles of observed / predicted on held-out sections


@dataclass(frozen=True, eq=False)
class RoughnessModel:
    """The content of a roughness model file."""

    selected_models: tuple[SelectedModel, ...]  # without the previous IRI, then with it if the table had enough
    columns: Mapping[str, Any] = field(default_factory=dict)  # the column selection of the training table

    def predict(self, visits: RoughnessDataset) -> Doubles:
        """Estimate each visit's IRI, from its previous IRI where that is known.

        Parameters
        ----------
        visits : RoughnessDataset

        Returns
        -------
        ndarray, shape (visit, 3)
            The estimate, its 10th percentile and its 90th, in the unit of the training IRI. NaN for a visit that has
            no known input.
        """
        predictions = np.full((len(visits), 3), np.nan)
        for model in reversed(self.selected_models):
            estimator = model.estimator
            if estimator.uses_previous_iri:
                is_missing = np.isnan(visits.previous_iri)
            else:
                is_missing = np.isnan(visits.build_matrix(estimator.input_names)).all(axis=1)
            rows = np.flatnonzero(np.isnan(predictions[:, 0]) & ~is_missing)
            predictions[rows] = estimator.predict(visits[rows])[:, None] * np.array([1, *model.interval_factors])
        return predictions

    def list_validation_warnings(self, visits: RoughnessDataset) -> list[str]:
        """Detect columns whose values are mostly far outside the training range, as they would be in another unit.

        Parameters
        ----------
        visits : RoughnessDataset

        Returns
        -------
        list of str
            One message that names these columns, or none.
        """
        estimator = self.selected_models[-1].estimator
        scaled = (visits.build_matrix(estimator.input_names) - estimator.scaler.minimum) / estimator.scaler.span
        outlier_counts = ((scaled < -_RANGE_MARGIN) | (scaled > 1 + _RANGE_MARGIN)).sum(axis=0)
        is_out_of_range = outlier_counts > (~np.isnan(scaled)).sum(axis=0) / 2
        columns = dict.fromkeys(map(get_source_column, compress(estimator.input_names, is_out_of_range)))
        return [f"values far outside the training range; check the units: {', '.join(columns)}"] if columns else []

    def to_bytes(self) -> bytes:
        """Serialise the model as safetensors."""
        arrays: dict[str, Any] = {}
        headers = [_encode_selected_model(model, arrays) for model in self.selected_models]
        return pack_tensors({"roughness": headers, "columns": self.columns}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialise and validate a model.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`.

        Returns
        -------
        RoughnessModel

        Raises
        ------
        ValueError
            If `data` is not a valid roughness model.
        """
        try:
            header, arrays = unpack_tensors(data)
            models = tuple(_decode_selected_model(model_header, arrays) for model_header in header["roughness"])
            return cls(models, dict(header["columns"]))
        except (SafetensorError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"the file is not a roughness model, or is corrupt ({error})") from error


def _encode_selected_model(model: SelectedModel, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the model's header, and add its arrays to `arrays`."""

    def encode_value(value: Any) -> Any:
        """Encode an array as its tensor name, and a named tuple as its tag followed by its fields."""
        if isinstance(value, np.ndarray):
            arrays[tensor_name := str(len(arrays))] = value
            return tensor_name
        return [_TAGS_BY_TYPE[type(value)], *map(encode_value, value)]

    return {
        "inputs": model.estimator.input_names,
        "given_previous": model.estimator.uses_previous_iri,
        "scale": encode_value(model.estimator.scaler),
        "iri_range": encode_value(model.estimator.iri_range),
        "learner": encode_value(model.estimator.regressor),
        "kind": model.model_type,
        "band": model.interval_factors,
    }


def _decode_selected_model(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> SelectedModel:
    def decode_value(encoded: Any) -> Any:
        if isinstance(encoded, str):
            return arrays[encoded]
        return _TYPES_BY_TAG[encoded[0]](*map(decode_value, encoded[1:]))

    estimator = RoughnessEstimator(
        input_names=tuple(header["inputs"]),
        uses_previous_iri=header["given_previous"],
        scaler=decode_value(header["scale"]),
        iri_range=decode_value(header["iri_range"]),
        regressor=decode_value(header["learner"]),
    )
    estimator.predict_from_matrix(np.zeros((1, len(estimator.input_names))), np.ones(1))  # raises if shapes disagree
    return SelectedModel(RoughnessModelType(header["kind"]), estimator, tuple(header["band"]))
