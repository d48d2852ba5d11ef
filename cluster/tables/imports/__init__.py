"""The records of imports, of their changes to the station registry, and of the state of each feed."""
