"""Opens somebody's Optuna storage without changing it, which Optuna's own classes would."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalStorage

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of

_SQLITE = "sqlite:///"


@contextmanager
def read_study(source: str | Path, name: str) -> Iterator[optuna.Study]:
    """From a database's address, or a journal's file."""
    with ExitStack() as cleanup:
        try:
            storage = _open(source, cleanup)
            names = optuna.get_all_study_names(storage)
        except Exception as error:  # each database's driver has its own
            reason = " ".join(str(error).split())
            raise UserError(f"Optuna cannot read it: {reason:.300}") from None
        if not name and len(names) != 1:
            raise UserError(f"add # and the name of a study: {names!r:.300}")
        chosen = one_of("study", name or names[0], names)
        yield optuna.load_study(study_name=chosen, storage=storage)


def _open(source: str | Path, cleanup: ExitStack) -> BaseStorage:
    if isinstance(source, Path):
        return JournalStorage(JournalFileBackend(str(source)))
    if source.startswith(_SQLITE):
        return _upgraded_copy(Path(source.removeprefix(_SQLITE)), cleanup)
    url = sqlalchemy.make_url(source)
    if url.get_backend_name() == "sqlite":
        return _upgraded_copy(Path(url.database or ""), cleanup)
    _require_versions(url)
    storage = RDBStorage(source, skip_table_creation=True)
    cleanup.callback(storage.engine.dispose)
    return storage


def _require_versions(url: sqlalchemy.URL) -> None:
    """Optuna writes its version into a database that has none, as soon as it connects."""
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        for table in ("version_info", "alembic_version"):
            query = sqlalchemy.text(f"SELECT * FROM {table}")
            if table not in tables or not connection.execute(query).all():
                raise UserError(f"the table {table} is missing or empty")


def _upgraded_copy(file: Path, cleanup: ExitStack) -> RDBStorage:
    copy = Path(cleanup.enter_context(TemporaryDirectory()), "optuna.db")
    with (
        closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as original,
        closing(sqlite3.connect(copy)) as target,
    ):
        original.backup(target)
    storage = RDBStorage(
        f"{_SQLITE}{copy}", skip_compatibility_check=True, skip_table_creation=True
    )
    cleanup.callback(storage.engine.dispose)
    version = storage.get_current_version()
    if version not in storage.get_all_versions():
        raise UserError(f"its schema {version} is newer than Optuna {optuna.__version__} knows")
    if version != storage.get_head_version():
        # Where the root logger has no handler, the upgrade switches off every other logger.
        handler = logging.NullHandler()
        logging.root.addHandler(handler)
        cleanup.callback(logging.root.removeHandler, handler)
        storage.upgrade()
    return storage
