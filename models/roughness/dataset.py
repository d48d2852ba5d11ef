"""Survey visits to pavement sections, and the inputs derived from them. Model files store the input names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from roadice.models.domain.arrays import Doubles, Indices, Mask

PREVIOUS_IRI_INPUT = "previous IRI"


@dataclass(frozen=True, eq=False)
class RoughnessDataset:
    """Arrays of the shape (visit,), in the units of the source table. Unknown values are NaN."""

    inputs: Mapping[str, Doubles]
    iri: Doubles
    section_ids: Indices
    previous_iri: Doubles
    changes: Mapping[str, Doubles]  # of each input, since the visit that measured `previous_iri`
    # Running means and regions, which replace `previous_iri` and `changes` for the ensemble. They are too many for
    # the network and the curve.
    background: Mapping[str, Doubles]

    def __len__(self) -> int:
        return len(self.iri)

    def __getitem__(self, rows: Indices | Mask) -> Self:
        inputs, changes, background = (
            {name: values[rows] for name, values in columns.items()}
            for columns in (self.inputs, self.changes, self.background)
        )
        return type(self)(inputs, self.iri[rows], self.section_ids[rows], self.previous_iri[rows], changes, background)

    def get_columns(self, *, uses_previous_iri: bool) -> Mapping[str, Doubles]:
        """Return the candidate inputs of a task.

        Parameters
        ----------
        uses_previous_iri : bool
            Whether `inputs` are joined by the previous IRI and `changes`, or by `background`.

        Returns
        -------
        mapping of str to ndarray, shape (visit,)
        """
        if uses_previous_iri:
            return {**self.inputs, PREVIOUS_IRI_INPUT: self.previous_iri, **self.changes}
        return {**self.inputs, **self.background}

    def build_matrix(self, input_names: Sequence[str]) -> Doubles:
        """Stack inputs into a feature matrix.

        Parameters
        ----------
        input_names : sequence of str
            Inputs of either task.

        Returns
        -------
        ndarray, shape (visit, input)
            Unscaled. An input that the dataset lacks is NaN.
        """
        columns = {**self.get_columns(uses_previous_iri=True), **self.background}
        missing_column = np.full(len(self), np.nan)
        return np.column_stack([columns.get(name, missing_column) for name in input_names])


def get_source_column(input_name: str) -> str:
    """Return the table column that an input is derived from.

    Parameters
    ----------
    input_name : str
        Such as "change in Age", or "Climate = wet" for a category.

    Returns
    -------
    str
        Such as "Age" or "Climate".
    """
    return re.sub("^(change in|mean so far of) | = .*", "", input_name)


def build_roughness_dataset(
    inputs: Mapping[str, Doubles],
    iri: Doubles,
    section_ids: Indices,
    years: Doubles,
    stated_previous_iri: Doubles,
    regions: Mapping[str, Doubles] | None = None,
) -> RoughnessDataset:
    """Derive each visit's inputs from the earlier visits to its section.

    The change in an input since the last measured visit indicates wear and repairs. Its running mean smooths out the
    weather of one year and the differences between survey crews.

    Parameters
    ----------
    inputs : mapping of str to ndarray, shape (visit,)
        The table's numeric columns, NaN where unknown.
    iri : ndarray, shape (visit,)
        The measured IRI in any one unit, NaN where unknown.
    section_ids : ndarray of int, shape (visit,)
    years : ndarray, shape (visit,)
        The date in decimal years, NaN where unknown.
    stated_previous_iri : ndarray, shape (visit,)
        The previous IRI of a visit whose section has no earlier measurement, in the unit of `iri`.
    regions : mapping of str to ndarray, shape (visit,), optional
        Further columns for `RoughnessDataset.background`.

    Returns
    -------
    RoughnessDataset
    """
    dated_visits = pd.DataFrame({"section": section_ids, "year": years, "row": np.arange(len(iri))}).dropna()
    dated_visits = dated_visits.sort_values("year", kind="stable")
    previous_rows = _find_previous_rows(dated_visits, iri)
    has_previous = previous_rows >= 0

    def compute_change(values: Doubles) -> Doubles:
        return np.where(has_previous, values - values[previous_rows], np.nan)

    changes = {"years since the previous IRI": compute_change(years)}
    changes |= {f"change in {name}": compute_change(values) for name, values in inputs.items()}
    previous_iri = np.where(has_previous, iri[previous_rows], stated_previous_iri)

    dated_inputs, sections = pd.DataFrame(inputs).iloc[dated_visits["row"]], dated_visits["section"]
    means = dated_inputs.fillna(0).groupby(sections).cumsum() / dated_inputs.notna().groupby(sections).cumsum()
    means = means.reindex(range(len(iri)))
    running_means = {
        f"mean so far of {name}": means[name].fillna(pd.Series(values)).to_numpy() for name, values in inputs.items()
    }
    return RoughnessDataset(inputs, iri, section_ids, previous_iri, changes, {**running_means, **(regions or {})})


def _find_previous_rows(dated_visits: pd.DataFrame, iri: Doubles) -> Indices:
    """Return the row of the latest earlier visit to each visit's section that has an IRI, or -1."""
    measured_visits = dated_visits[~np.isnan(iri[dated_visits["row"]])].rename(columns={"row": "previous_row"})
    pairs = pd.merge_asof(dated_visits, measured_visits, on="year", by="section", allow_exact_matches=False).dropna()
    previous_rows = np.full(len(iri), -1)
    previous_rows[pairs["row"]] = pairs["previous_row"]
    return previous_rows
