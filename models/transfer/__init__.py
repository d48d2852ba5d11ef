"""Starting a new station from donor stations."""
