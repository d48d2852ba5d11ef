"""The current road sections and their forecasts, and the queries and writes on them."""
