"""The time limits that the per-reading checks share. Both are empirical."""

from roadice.models.domain.arrays import HOUR

MAX_COMPARISON_GAP_S = 3 * HOUR  # readings that are further apart are not compared
MAX_RUN_DURATION_S = 13 * HOUR  # the longest run of equal values that a check examines
