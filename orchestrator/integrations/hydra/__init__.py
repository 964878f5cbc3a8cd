"""Everything that touches Hydra: from a command line or a stored config to a `Plan`."""
