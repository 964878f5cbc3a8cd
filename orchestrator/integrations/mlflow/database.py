"""Reads an MLflow database without MLflow, whose client migrates any older one that it opens."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.settings import sqlite_file
from orchestrator.secrecy.urls import starred
from orchestrator.secrecy.variables import censored

_DIALECTS = "sqlite", "postgresql", "mysql", "mssql"


def is_database(uri: str) -> bool:
    scheme = uri.partition(":")[0]
    return scheme.partition("+")[0] in _DIALECTS


def _read_only(file: Path) -> sqlalchemy.URL:
    options = {"mode": "ro", "uri": "true"}
    return sqlalchemy.URL.create("sqlite", database=file.absolute().as_uri(), query=options)


@contextmanager
def reading(uri: str) -> Iterator[sqlalchemy.Connection]:
    file = sqlite_file(uri)
    try:
        url = _read_only(file) if file else uri
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            yield connection
    except (SQLAlchemyError, ImportError) as error:  # the latter if the driver is missing
        reason = censored(str(error)).partition("\n")[0]
        raise UserError(f"cannot read {starred(uri)}: {reason:.300}") from None


def check_schema(uri: str) -> None:
    """Refuses a database that the installed MLflow would have to change. An empty one will do."""
    from mlflow import __version__
    from mlflow.store.db.utils import _get_latest_schema_revision

    with reading(uri) as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        revision = None
        if "alembic_version" in tables:
            revision = connection.scalar(sqlalchemy.text("SELECT version_num FROM alembic_version"))
    if not tables or revision == _get_latest_schema_revision():
        return
    if "experiments" not in tables:
        raise UserError(
            f"{starred(uri)} is not an MLflow database, so it was left as it is. "
            "Name another with mlflow.uri=sqlite:///addbo.db"
        )
    raise UserError(
        f"{starred(uri)} belongs to another version of MLflow than {__version__}, so it was left "
        "as it is. "
        "Name another database with mlflow.uri=sqlite:///addbo.db, or the address of a server "
        "that runs that version. If nothing older needs it, `mlflow db upgrade` converts an old one"
    )
