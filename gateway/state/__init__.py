"""The in-memory state from which queries are served."""
