"""Imports that can be undone: the comparison with stored readings, file imports, undo, and changes of id."""
