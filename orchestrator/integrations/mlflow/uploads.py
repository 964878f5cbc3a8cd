"""Sends artifacts from a thread of its own, so that no trouble with them holds up a metric."""

import json
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT

from orchestrator.space.options import strict_json

Files = dict[Path, str | None]  # each with its folder among a run's artifacts, or None for the top
_TIMEOUT = 300  # seconds: a server answers an upload only once it has passed the file on
_PAUSE = 15  # seconds before a failed upload is tried again


class Uploads:
    """A queue of uploads. One that fails stays in it, and is tried again."""

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure = on_failure
        self._waiting: dict[tuple[str, str], Callable[[], None]] = {}  # by run and name
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        _allow_time(self._thread)
        self._thread.start()

    def put(self, run: str, name: str, send: Callable[[], None]) -> None:
        """It replaces an upload of that name which is still waiting."""
        with self._lock:
            self._waiting[run, name] = send
        self._wake.set()

    def put_text(self, client: MlflowClient, run: str, text: str, name: str) -> None:
        self.put(run, name, partial(client.log_text, run, text, name))

    def put_dict(self, client: MlflowClient, run: str, content: dict[str, Any], name: str) -> None:
        self.put(run, name, partial(client.log_dict, run, content, name))

    def put_table(
        self, client: MlflowClient, run: str, name: str, columns: list[str], data: list[list[Any]]
    ) -> None:
        """`log_table` appends, which a repeat would double, so this writes its format whole."""

        def send() -> None:
            client.log_text(run, strict_json({"columns": columns, "data": data}), name)
            listed = json.dumps([{"path": name, "type": "table"}])
            client.set_tag(run, "mlflow.loggedArtifacts", listed)

        self.put(run, name, send)

    def finish(self) -> bool:
        """Gives what is waiting one more try. Returns whether all has been sent."""
        self._finishing.set()
        self._wake.set()
        self._thread.join()
        return not self._waiting

    def _work(self) -> None:
        while not self._finishing.is_set():
            self._wake.wait()
            self._wake.clear()
            if not self._send_all():
                self._finishing.wait(_PAUSE)
                self._wake.set()
        self._send_all()

    def _send_all(self) -> bool:
        """A file that is refused holds up no other. A store that hangs ends the round."""
        with self._lock:
            waiting = list(self._waiting)
        complete = True
        for key in waiting:
            with self._lock:
                send = self._waiting.pop(key)
            began = time.monotonic()
            try:
                send()
            except Exception as error:  # each artifact store has its own
                complete = False
                with self._lock:
                    self._waiting.setdefault(key, send)
                self._on_failure(error)
                if time.monotonic() - began >= _TIMEOUT:
                    break
        return complete


def _allow_time(thread: threading.Thread) -> None:
    """Gives that thread a long timeout. MLflow has one for all, and metrics need a short one."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()

    def timeout() -> int:
        return max(usual, _TIMEOUT) if threading.current_thread() is thread else usual

    MLFLOW_HTTP_REQUEST_TIMEOUT.get = timeout  # type: ignore[method-assign]
