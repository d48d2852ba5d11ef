"""Alert rules and salting runs, as pure functions."""
