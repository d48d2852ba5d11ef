"""Weather runs: their conversion to hourly series, their sampling at positions, and the choice among them."""
