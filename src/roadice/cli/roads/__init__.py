"""What the commands for roads print."""
