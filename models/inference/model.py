"""A trained model and its file.

The file lists the model's input features by name. Loading reorders the weights to this release's inputs and gives
the other inputs no weight, so a model serves on when features are added or reordered, at no cost per forecast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError

from roadice.models.domain.arrays import Floats
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.horizon import DEFAULT_HORIZON, TRAJECTORY_LEADS_H
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.inference.boosted_trees import BoostedTrees
from roadice.models.inference.ensemble import EMBEDDING_WIDTH, Calibration, GlobalModel, MlpEnsembleWeights
from roadice.models.inference.input_layout import CURRENT_INPUT_LAYOUT, INDICATED_FEATURES, FeatureScaler, InputLayout
from roadice.models.inference.learnt_forecaster import LearntForecaster, SiteParameters
from roadice.models.model_card import ModelCard as ModelCard
from roadice.models.outlook.outlook_model import decode_outlook_model, encode_outlook_model
from roadice.models.physics.site import check_site_physics

# The stored tensor names, in the order of each named tuple's fields. They must not change with the fields' names.
_MLP_TENSORS = ("inputs", "site", "inputs_bias", "hidden", "hidden_bias", "outputs", "outputs_bias", "shares")
_ENSEMBLE_GROUPS = ("temperature", "virtual", "events")
_TENSOR_NAMES = {
    "scaler": ("centre", "gain"),
    **dict.fromkeys(_ENSEMBLE_GROUPS, _MLP_TENSORS),
    "trees": ("feature", "threshold", "leaf"),
    "calibration": ("band", "odds"),
}
# The stored keys of a ModelCard, in the order of its fields.
_CARD_KEYS = ("trained_at", "data_start", "data_end", "rows", "scores", "note", "foreign")


class _DamagedModelError(Exception):
    """The parts of a model file are inconsistent."""


@dataclass(frozen=True, eq=False)
class Model:
    """One version of the global model, with the parameters of each station by id."""

    version: int
    global_model: GlobalModel
    sites: Mapping[str, SiteParameters]
    card: ModelCard
    input_layout: InputLayout = CURRENT_INPUT_LAYOUT  # the inputs that it was trained on, and that its file lists

    def create_forecaster(self, station_id: str) -> LearntForecaster:
        """Create the forecaster of one station.

        Parameters
        ----------
        station_id : str
            A station that is not in `sites` gets the zero embedding.

        Returns
        -------
        LearntForecaster
        """
        site = self.sites.get(station_id)
        site = site or SiteParameters(Basis.TRANSFERRED, self.global_model.create_zero_embedding())
        return LearntForecaster(self.version, self.global_model, site)

    def to_bytes(self) -> bytes:
        """Encode the model as a safetensors file."""
        global_model = self.global_model
        tensors = _convert_layout(_collect_tensors(global_model), CURRENT_INPUT_LAYOUT, self.input_layout)
        embeddings = [site.embedding for site in self.sites.values()]
        embedding_shape = global_model.create_zero_embedding().shape
        tensors["sites"] = np.array(embeddings, dtype=np.float32).reshape(-1, *embedding_shape)
        outlook_header, outlook_tensors = encode_outlook_model(global_model.outlook)
        header = outlook_header | {
            "version": self.version,
            "features": self.input_layout.features,
            "indicated_features": self.input_layout.indicated_features,
            "leads_min": global_model.horizon.leads_min,
            "icing": global_model.ice_rule_factor,
            "ice_derived": global_model.ice_derived,
            "card": dict(zip(_CARD_KEYS, astuple(self.card), strict=True)),
            "sites": {station_id: site.to_header() for station_id, site in self.sites.items()},
        }
        return pack_tensors(header, tensors | outlook_tensors)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode and validate a model file, so that a defective one fails here and not in every station.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`, of this release or an earlier one.

        Returns
        -------
        Model

        Raises
        ------
        ValueError
            If the file is damaged, or needs a format, feature or horizon that this release lacks.
        """
        try:
            header, tensors = unpack_tensors(data)
            layout = _read_input_layout(header)
            _check_horizon(header)
            _check_finite(tensors)
            global_model = _build_global_model(header, _convert_layout(tensors, layout, CURRENT_INPUT_LAYOUT))
            _check_consistency(global_model, tensors["sites"])
            sites = {
                station_id: SiteParameters.from_header(site_header, embedding)
                for (station_id, site_header), embedding in zip(header["sites"].items(), tensors["sites"], strict=True)
            }
            card = ModelCard(*(header["card"][key] for key in _CARD_KEYS))
            outlook = decode_outlook_model(header, tensors)
            global_model = replace(global_model, outlook=outlook, training_days=card.training_days)
            for site in sites.values():
                check_site_physics(site.physics)
            return cls(int(header["version"]), global_model, sites, card, layout)
        except (_DamagedModelError, SafetensorError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"this is not a roadice model, or it is damaged ({error})") from error


def _collect_tensors(model: GlobalModel) -> dict[str, Floats]:
    """Return the global model's arrays by their stored names."""
    groups: dict[str, Sequence[Floats]] = {
        "scaler": model.scaler,
        "temperature": model.temperature,
        "virtual": model.virtual,
        "events": model.events,
        "trees": model.trees,
        "calibration": model.calibration,
    }
    tensors = {
        f"{group}.{name}": array
        for group, names in _TENSOR_NAMES.items()
        for name, array in zip(names, groups[group], strict=True)
    }
    return tensors | {"experience": model.event_model_weight}


def _build_global_model(header: Mapping[str, Any], tensors: Mapping[str, Floats]) -> GlobalModel:
    tensors = {**_build_equal_shares(tensors), **tensors}
    groups = {group: [tensors[f"{group}.{name}"] for name in names] for group, names in _TENSOR_NAMES.items()}
    return GlobalModel(
        scaler=FeatureScaler(*groups["scaler"]),
        temperature=MlpEnsembleWeights(*groups["temperature"]),
        virtual=MlpEnsembleWeights(*groups["virtual"]),
        events=MlpEnsembleWeights(*groups["events"]),
        trees=BoostedTrees(*groups["trees"]),
        event_model_weight=tensors["experience"],
        ice_rule_factor=float(header["icing"]),
        ice_derived=bool(header["ice_derived"]),
        calibration=Calibration(*groups["calibration"]),
    )


def _build_equal_shares(tensors: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the members' shares of a file that stores none."""
    member_counts = {group: len(tensors[f"{group}.inputs"]) for group in _ENSEMBLE_GROUPS}
    return {
        f"{group}.shares": np.ones((count, len(TRAJECTORY_LEADS_H)), dtype=np.float32) / count
        for group, count in member_counts.items()
    }


def _read_input_layout(header: Mapping[str, Any]) -> InputLayout:
    """Return the file's inputs. A file that lists no indicators has the standard ones of its features."""
    features = tuple(header["features"])
    indicated_features = header.get("indicated_features", [name for name in INDICATED_FEATURES if name in features])
    return InputLayout(features, tuple(indicated_features))


def _convert_layout(tensors: Mapping[str, Floats], source: InputLayout, target: InputLayout) -> dict[str, Floats]:
    """Return the tensors for the inputs of `target`. An input that `source` lacks gets zero gain and weights."""
    converted = dict(tensors)
    if source == target:
        return converted
    for name in ("scaler.centre", "scaler.gain"):
        converted[name] = _reindex_axis(tensors[name], 0, source.features, target.features)
    for name in (f"{group}.inputs" for group in _ENSEMBLE_GROUPS):
        converted[name] = _reindex_axis(tensors[name], 1, source.input_names, target.input_names)
    # The trees' columns are the inputs followed by the embedding. No node tests an input that `target` lacks.
    target_columns = {name: column for column, name in enumerate(target.input_names)}
    columns = [target_columns.get(name, 0) for name in source.input_names]
    columns += range(len(target_columns), len(target_columns) + EMBEDDING_WIDTH)
    converted["trees.feature"] = np.array(columns, dtype=np.float32)[tensors["trees.feature"].astype(np.intp)]
    return converted


def _reindex_axis(array: Floats, axis: int, source_names: Sequence[str], target_names: Sequence[str]) -> Floats:
    """Return `array` with `axis` in the order of `target_names`, and zeros for the names that it lacks."""
    if array.shape[axis] != len(source_names):
        raise _DamagedModelError(f"a tensor of shape {array.shape} does not match its {len(source_names)} inputs")
    source_indices = {name: index for index, name in enumerate(source_names)}
    padded = np.insert(array, len(source_names), 0, axis=axis)
    return padded.take([source_indices.get(name, len(source_names)) for name in target_names], axis=axis)


def _check_horizon(header: Mapping[str, Any]) -> None:
    leads_min = tuple(header.get("leads_min", DEFAULT_HORIZON.leads_min))
    if leads_min != DEFAULT_HORIZON.leads_min:
        raise ValueError(
            f"the model predicts {len(leads_min)} leads up to {leads_min[-1]} min, and this release runs models with "
            f"{len(DEFAULT_HORIZON)} leads up to {DEFAULT_HORIZON.end_min} min: upgrade roadice, or train a new model"
        )


def _check_finite(tensors: Mapping[str, Floats]) -> None:
    for name, tensor in tensors.items():
        if tensor.dtype != np.float32 or not np.isfinite(tensor).all():
            raise ValueError(f"the model's tensor {name!r} holds values that are not finite 32-bit floats")


def _check_consistency(model: GlobalModel, embeddings: Floats) -> None:
    """Raise _DamagedModelError unless the shapes and ranges allow the model to run."""
    zero_embedding, identity = model.create_zero_embedding(), Calibration.create_identity()
    for name, shape, expected_shape in (
        ("sites", embeddings.shape[1:], zero_embedding.shape),
        ("experience", model.event_model_weight.shape, (len(Event),)),
        ("calibration.band", model.calibration.interval_factor.shape, identity.interval_factor.shape),
        ("calibration.odds", model.calibration.odds_factor.shape, identity.odds_factor.shape),
    ):
        if shape != expected_shape:
            raise _DamagedModelError(f"tensor {name!r} has shape {shape}, expected {expected_shape}")
    if (min_factor := min(float(factors.min()) for factors in model.calibration)) <= 0:
        raise _DamagedModelError(f"calibration factors must be positive, and the lowest is {min_factor:g}")
    for group, ensemble in zip(_ENSEMBLE_GROUPS, model.ensembles, strict=True):
        shares = ensemble.lead_shares
        has_shape = shares.shape == (ensemble.member_count, len(TRAJECTORY_LEADS_H))
        if not (has_shape and (shares >= 0).all() and np.allclose(shares.sum(axis=0), 1)):
            raise _DamagedModelError(f"tensor '{group}.shares' must give shares that sum to 1 at each lead")
    if not 0 < model.ice_rule_factor <= 1:
        raise _DamagedModelError(f"icing={model.ice_rule_factor} must be above 0 and at most 1")
    features = np.zeros((2, len(CURRENT_INPUT_LAYOUT.features)), dtype=np.float32)
    try:
        model.predict_uncalibrated(features, np.array([False, True]), zero_embedding)
    except ValueError as error:
        raise _DamagedModelError(f"the shapes of its layers are inconsistent: {error}") from error
