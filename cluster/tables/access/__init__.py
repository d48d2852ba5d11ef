"""The stored data of access control."""
