"""The record of what happened: the journal."""
