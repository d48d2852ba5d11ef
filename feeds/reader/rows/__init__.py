"""From the rows of a table to readings by station."""
