"""The treatment plan: what to spread, where and when, from the sections' forecasts and the agency's table."""
