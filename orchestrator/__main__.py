"""The `addbo` command's first moment, before its slow imports."""

import os
import signal


def main() -> int:
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))  # nothing has begun yet
    from orchestrator import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
