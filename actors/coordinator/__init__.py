"""The coordinator actor and its control loop."""
