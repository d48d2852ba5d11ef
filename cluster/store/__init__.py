"""The transactional key-value store, on SQLite or Redis."""
