"""Checks of the single names, values and texts that come from users and their programs."""
