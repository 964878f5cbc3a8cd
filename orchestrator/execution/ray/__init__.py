"""Everything that touches Ray.

session.py    starts a local Ray, or joins a cluster through `join.py`
trials.py     runs a trial as a task, through `calls.py`, which deals with crashes
fan_out.py    runs the optimiser's maths as tasks
loops.py      runs the studies of a sweep side by side
capacity.py   says how many trials fit, and waits for an autoscaler
jobs.py       submits a whole study to a cluster's head
strays.py     ends what a local Ray leaves behind when its driver is killed
internals.py  holds every use of Ray's private parts
"""

import os

# Ray reads these when it is imported. The last stops `uv run` from uploading the working folder.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_USAGE_STATS_REPORT_URL", "")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
# A built program or a data file is often ignored by git, and still needed by the workers.
os.environ.setdefault("RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1")
