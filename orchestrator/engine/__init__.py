"""Ask, report and tell over a store, and the snapshots that everything else reads."""
