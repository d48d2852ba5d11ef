"""The stored record of what was served."""
