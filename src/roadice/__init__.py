"""Road icing forecasts for a highway network. `roadice.client.Client` connects to a running fleet."""
