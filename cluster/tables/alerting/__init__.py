"""The stored forms of alerts and salting runs."""
