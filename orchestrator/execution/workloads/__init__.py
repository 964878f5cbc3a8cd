"""Runs a trial workload by workload. The run of one workload is a part of the trial.

layout.py     chooses between the next two, and says how many trials fit
sitting.py    runs a whole trial in one place, between one set-up and one tear-down
spread.py     runs a trial's parts apart from each other, where they share no set-up
course.py     says which workload comes next, and takes each result
turns.py      follows a course, with one part at a time or several at once
programs.py   the stage on which a command's parts run
functions.py  the stage on which a function's parts run, here or in a child process
salvage.py    stores what had been measured when a run was cut off
checks.py     refuses an objective that cannot run the workloads
"""
