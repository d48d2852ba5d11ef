"""Settings, logging, the store and its schema, backups, and the environment of embedded Ray."""
