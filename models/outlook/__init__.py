"""The physical outlook: the heat balance of a station, with prediction intervals and hourly hazards."""
