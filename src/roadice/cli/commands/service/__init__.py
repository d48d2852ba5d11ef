"""Commands that run or inspect the service."""
