import os
from pathlib import Path

import pytest

from orchestrator.execution.ray.session import _keep_token_somewhere_writable


@pytest.mark.parametrize("has_home", [True, False])
def test_a_local_ray_gets_a_private_token_only_without_a_writable_home(has_home, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("." if has_home else "missing").resolve()))
    monkeypatch.delenv("RAY_AUTH_TOKEN_PATH")
    _keep_token_somewhere_writable()
    if has_home:
        assert "RAY_AUTH_TOKEN_PATH" not in os.environ
    else:
        token = Path(os.environ["RAY_AUTH_TOKEN_PATH"])
        assert token.stat().st_mode & 0o077 == 0 and len(token.read_text()) == 64
