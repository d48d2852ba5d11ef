"""Reading a spreader's log: a table of runs by road and chainage, or a GPS track with the spread rate."""
