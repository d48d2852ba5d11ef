"""The types that all other packages share: readings, stations and forecasts."""
