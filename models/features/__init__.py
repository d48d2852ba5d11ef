"""From cleaned readings to model inputs and labels."""
