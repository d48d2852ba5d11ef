"""Running a model for one station, with numpy only."""
