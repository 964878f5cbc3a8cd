"""The `addbo` command. Results go to standard output; progress and logs to standard error."""

import argparse
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.cli import by_hand, inspect, jobs, mlflow, running, shipping
from orchestrator.errors import SpaceExhausted, UserError, one_of, printable
from orchestrator.secrecy.variables import censored

_RUN_HELP = """\
examples:
  addbo run
  addbo run task=trimodal task.dim=40 optimizer=add_gp_ucb budget.trials=200 seed=1
  addbo run study.yaml parallel=4 out=runs/db
  addbo run -m optimizer=auto,random 'seed=range(5)' out=runs/sweep
  addbo run study.yaml ray=job ray.address=http://head:8265
  addbo run study.yaml --dry-run    print the defaults' command line and files
  addbo run --cfg job       print every key, and run nothing

groups:
  task       trimodal, trimodal_10, trimodal_40, valleys, styblinski,
             hartmann, lasso, faces, rover, cheetah
  optimizer  auto, add_gp_ucb, add_gp_ucb_known, gp_ucb, gp_ei, direct, random, own
  ray        local, cluster, job, none
  experiment paper
"""


def _parser() -> tuple[argparse.ArgumentParser, list[str]]:
    parser = argparse.ArgumentParser(
        prog="addbo", description="Tunes many parameters of something expensive in few trials."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(action: Callable[..., int], *, folder: bool = True, **options: Any) -> Any:
        summary = action.__doc__
        sub = commands.add_parser(action.__name__, help=summary, description=summary, **options)
        sub.set_defaults(action=action)
        if folder:
            sub.add_argument("folder", type=Path, metavar="DIR", help="the study's folder")
        return sub

    command(
        running.run,
        folder=False,
        usage="addbo run [study.yaml] [KEY=VALUE ...] [Hydra's flags]",
        epilog=_RUN_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    overrides = {"nargs": "*", "metavar": "KEY=VALUE"}
    command(running.resume).add_argument("overrides", **overrides, help="like budget.trials=400")
    command(inspect.status)
    best = command(inspect.best)
    which, forms = best.add_mutually_exclusive_group(), best.add_mutually_exclusive_group()
    which.add_argument("--recommended", action="store_true", help="the answer, as by default")
    which.add_argument("--observed", action="store_true", help="the best single result instead")
    which.add_argument("--simplified", action="store_true", help="what `simplify` found")
    which.add_argument("--trial", type=int, metavar="ID", help="that one")
    forms.add_argument("--command", action="store_true", help="its command line and environment")
    best.add_argument(
        "--files", type=Path, metavar="FOLDER", help="write its filled-in files there"
    )
    forms.add_argument(
        "--json", dest="as_json", action="store_true", help="an object, or a list for a front"
    )
    forms.add_argument("--as-overrides", action="store_true", help="for Hydra, one a line")
    command(inspect.importance)
    command(inspect.export).add_argument(
        "--raw", action="store_true", help="for programs: no apostrophe before text"
    )
    for action, size, default in (
        (shipping.confirm, "--repeats", 10),
        (shipping.simplify, "--trials", 40),
    ):
        check = command(action)
        check.add_argument("overrides", **overrides, help="like parallel=4")
        check.add_argument(size, type=int, default=default, help=f"default: {default}")
        check.add_argument("--json", dest="as_json", action="store_true")
    command(inspect.report).add_argument(
        "--watch", action="store_true", help="keep it current while the study runs"
    )
    command(by_hand.ask).add_argument("-n", dest="count", type=int, default=1, help="how many")
    command(by_hand.enqueue).add_argument("settings", nargs="+", metavar="NAME=VALUE")
    step = command(by_hand.step)
    step.add_argument("trial_id", type=int, metavar="ID")
    step.add_argument("number", type=float, metavar="STEP")
    step.add_argument("value", metavar="VALUE", help="a number, or a JSON object")
    tell = command(by_hand.tell)
    tell.add_argument("trial_id", type=int, metavar="ID")
    tell.add_argument("value", metavar="VALUE", help="a number, a JSON object, or: failed")
    command(mlflow.sync).add_argument("overrides", **overrides, help="like mlflow.uri=URI")
    command(jobs.attach)
    command(jobs.fetch)
    ui = command(mlflow.ui, folder=False)
    ui.add_argument("folder", type=Path, metavar="DIR", nargs="?", help="serve this study's store")
    ui.add_argument("--port", type=int, default=5000, help="default: 5000")
    return parser, list(commands.choices)


def _dispatch(arguments: list[str]) -> int:
    parser, names = _parser()
    if arguments and not arguments[0].startswith("-"):
        one_of("command", arguments[0], names)
    if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):
        return running.run(arguments[1:])
    if (*arguments[:1], len(arguments)) in (("tell", 4), ("step", 5)) and "--" not in arguments:
        arguments.insert(1, "--")  # or argparse takes -1e-3 for a flag
    parsed, rest = parser.parse_known_args(arguments or ["--help"])
    given = vars(parsed)
    if "overrides" in given and not any(word.startswith("-") for word in rest):
        given["overrides"] += rest  # argparse takes none that follow a flag
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return int(given.pop("action")(**given))


def main() -> int:
    return guarded_main(_dispatch, sys.argv[1:])


def guarded_main(program: Callable[[list[str]], int], arguments: list[str]) -> int:
    """Sets up logging and signals, and turns errors into messages and an exit status."""
    with suppress(ValueError):  # a sweep keeps three files open for each study
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    log = logging.getLogger("addbo")
    log.handlers, log.propagate = [handler], False
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        code = program(arguments)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `addbo export DIR | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UserError, SpaceExhausted, OSError) as error:
        print(printable(censored(f"error: {error}")), file=sys.stderr)
        return 1
