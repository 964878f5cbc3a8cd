import os
import subprocess
import sys
from pathlib import Path

import pytest

MODULE = """
from numba import float64
from orchestrator.models.compiling import compiled

@compiled((float64,))
def twice(x):
    return 2 * x
"""


@pytest.mark.parametrize("is_private", [True, False])
def test_it_compiles_where_neither_the_install_nor_the_home_can_be_written(is_private):
    """Files stand where Numba's folders would go, which stops root too."""
    Path("maths.py").write_text(MODULE)
    Path("__pycache__").touch()
    Path("home").touch()
    folder = Path("tmp", f"addbo-numba-{os.geteuid()}")
    folder.parent.mkdir(mode=0o700)
    folder.mkdir()
    folder.chmod(0o700 if is_private else 0o777)
    environment = {"HOME": Path("home").resolve(), "TMPDIR": Path("tmp").resolve()}
    command = [sys.executable, "-c", "import maths; print(maths.twice(4))"]
    assert subprocess.check_output(command, env=environment, text=True) == "8.0\n"
    assert any(folder.iterdir()) == is_private
