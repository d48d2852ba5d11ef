"""Readers of road lines and of tables by chainage, and simulated roads."""
