"""Commands that show, train and score forecasts."""
