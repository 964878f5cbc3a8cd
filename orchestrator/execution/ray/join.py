"""Joins a running cluster, and explains the ways in which that fails."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import ray
from aiohttp import ClientError

from orchestrator.errors import UserError


def check_reachable(address: str, example: str) -> None:
    """Refuses an address at which nothing listens. Ray itself would retry for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        socket.create_connection((parts.hostname, port), timeout=5).close()
    except (OSError, ValueError, KeyError):
        raise UserError(
            f"nothing answers at {address}. Check that the cluster is up, and that ray.address "
            f"is like {example}"
        ) from None


@contextmanager
def explained(address: str) -> Iterator[None]:
    """Turns the errors of a cluster, in this block, into ones that say what to do."""
    try:
        yield
    except UserError:
        raise
    except ray.exceptions.AuthenticationError:
        raise UserError(
            f"the cluster at {address} refused the token, or there is none. Copy the head's "
            "~/.ray/auth_token to the same place here, or set RAY_AUTH_TOKEN_PATH"
        ) from None
    except (
        OSError,
        RuntimeError,
        ValueError,
        TypeError,
        ClientError,
        ray.exceptions.RayError,
    ) as error:
        text = " ".join(str(error).split())[:600]
        if "Version mismatch" in text:
            text += " Install the cluster's versions of Ray and Python here, or use ray=job"
        raise UserError(f"cannot use the cluster at {address}: {text}") from None


def join(address: str, runtime_env: dict[str, Any]) -> None:
    if "://" in address:
        raise UserError(
            "ray=cluster runs on one of the cluster's nodes, with an address like head:6379, not "
            f"{address}. From elsewhere, use ray=job with the dashboard's address"
        )
    if address != "auto":
        check_reachable(address, "head:6379")
    with explained(address):
        ray.init(address, runtime_env=runtime_env, log_to_driver=False, logging_level=logging.ERROR)
