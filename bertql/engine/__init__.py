"""From a typed statement to its result: the plan and its steps, vector sets, shifts, search, sweeps and SQL."""
