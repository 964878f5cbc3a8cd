"""Errors that are the user's to act on. The command line shows them without a traceback."""


class UserError(ValueError):
    """Bad input, or a file or service that cannot be used."""


class SpaceExhausted(Exception):
    """Every point of a finite space has been tried."""
