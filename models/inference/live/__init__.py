"""Compute the present forecasts of the stations that one actor holds."""
