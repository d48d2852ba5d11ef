"""The implementation of `roadice weather`."""
