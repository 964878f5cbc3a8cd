"""Measures addbo beside other optimisers. `scripts/benchmark` runs it."""
