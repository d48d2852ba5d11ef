"""The notification file, and the choice of receivers for each message."""
