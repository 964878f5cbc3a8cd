"""What defines an objective, so that results from before an edit are not taken for today's.

`fingerprint.py` makes a digest of each part of the definition. For a command, or a function that
is named by its file, `sources.py` finds the user's files that it runs. For a function that is
passed as an object, `callables.py` finds its code and the values that it reads.
"""
