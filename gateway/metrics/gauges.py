"""Builders of gauge families, for collectors that compute their values at each scrape."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from prometheus_client.core import GaugeMetricFamily, Metric


def build_gauge[Labels: tuple[str, ...]](
    name: str, description: str, label_names: Sequence[str], values: Mapping[Labels, float]
) -> Metric:
    """Return the gauge `roadice_<name>`, with a sample for each of `values` that is not NaN."""
    family = GaugeMetricFamily(f"roadice_{name}", description, labels=label_names)
    for label_values, value in values.items():
        if not math.isnan(value):
            family.add_metric(label_values, value)
    return family


def build_scalar_gauge(name: str, description: str, value: float | None) -> Metric:
    """Return a gauge without labels, which has no sample if `value` is None."""
    return build_gauge(name, description, [], {} if value is None else {(): value})


def build_enum_gauge(
    name: str, description: str, label_name: str, enum_type: type[Enum], members: Iterable[Enum]
) -> Metric:
    """Return a gauge that counts `members`. Zero counts are included, so that an alerting rule always has a series."""
    counts = Counter(members)
    return build_gauge(
        name, description, [label_name], {(member.name.lower(),): counts[member] for member in enum_type}
    )
