"""Readers of weather forecasts: GRIB, NetCDF, Open-Meteo, QWeather and tables."""
