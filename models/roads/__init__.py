"""Road sections: their geometry and chainage, and their forecasts from those of the stations."""
