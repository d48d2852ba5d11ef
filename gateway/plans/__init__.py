"""Treatment plans: the proposal, its acceptance and monitoring, and the import of spreaders' logs."""
