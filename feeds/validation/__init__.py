"""Plausibility checks on imported readings: wrong units, swapped columns and clock offsets."""
