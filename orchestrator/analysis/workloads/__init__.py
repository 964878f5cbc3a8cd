"""What can be said of a study's workloads.

findings.py   all of it, for the ways out
gains.py      what a trial gains on each
conflicts.py  where they want different settings
grid.py       every setting's results on each, and their noise
race.py       what the race has saved, and why a trial lacks a workload
"""
