"""Everything that touches Ray."""

import os

# Ray reads these when it is imported. The last stops `uv run` from uploading the working folder.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_USAGE_STATS_REPORT_URL", "")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
# A built program or a data file is often ignored by git, and still needed by the workers.
os.environ.setdefault("RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1")
