"""Training the physical outlook: site parameters, hourly hazards and intervals."""
