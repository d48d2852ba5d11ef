"""The provenance of a model. It is apart from the model, so that its readers need not import the inference code."""

from dataclasses import dataclass, field

from roadice.models.domain.arrays import DAY


@dataclass(frozen=True)
class ModelCard:
    """The provenance of a model. Times are epoch seconds, and `scores` come from readings after `data_end`."""

    trained_at: int
    data_start: int
    data_end: int
    row_count: int
    scores: dict[str, float] = field(default_factory=dict)
    note: str = ""
    is_imported: bool = False  # trained on another road network

    @property
    def training_days(self) -> float:
        """The span of the training data."""
        return max(self.data_end - self.data_start, 0) / DAY
