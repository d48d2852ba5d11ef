"""The path of a queued message to its receiver: its text, attempts, and what follows a failure."""
