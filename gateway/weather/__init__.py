"""Weather input: storing runs, the watched directory, polled endpoints, and the age of each source."""
