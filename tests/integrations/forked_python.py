"""Runs a script in a process of its own, without paying for the slow imports again."""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from helpers import log_reports_without_figures


def python(*arguments):
    """Like `subprocess.run([sys.executable, *arguments], capture_output=True, text=True)`."""
    with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as err:
        given = list(arguments), dict(os.environ), [out.name, err.name]
        process = multiprocessing.get_context("forkserver").Process(target=_run, args=given)
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, out.read(), err.read())


def _run(arguments, environment, files):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY), descriptor)
    log_reports_without_figures()
    sys.argv = arguments
    runpy.run_path(str(Path(arguments[0]).absolute()), run_name="__main__")
