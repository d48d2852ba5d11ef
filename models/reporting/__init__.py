"""The report for managers: how well alerts warned of ice, how crews responded, and how available stations were."""
