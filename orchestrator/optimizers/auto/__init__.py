"""The default optimiser, which docs/method.md describes."""
