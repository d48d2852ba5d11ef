"""Ray tasks for training and fault detection."""
