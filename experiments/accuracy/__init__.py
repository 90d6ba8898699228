"""How accurate the default preset is, and why."""
