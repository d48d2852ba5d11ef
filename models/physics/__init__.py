"""Physical formulas: the sun and humidity."""
