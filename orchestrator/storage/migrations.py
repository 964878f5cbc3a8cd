"""The formats of a study's file. A new file passes through every step, as an old one does.

To add a format, append a step, and add a study of it to tests/studies. A released step never
changes, and uses nothing from the rest of the package, which does.
"""

import json
import sqlite3

APPLICATION = int.from_bytes(b"adbo")


def _run(db: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would commit
        db.execute(statement)


def _to_1(db: sqlite3.Connection) -> None:
    _run(
        db,
        f"""
        PRAGMA application_id = {APPLICATION};
        CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE partitions (id INTEGER PRIMARY KEY, groups TEXT NOT NULL UNIQUE);
        CREATE TABLE changes (
            at REAL NOT NULL, key TEXT NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL
        );
        CREATE TABLE trials (
            id, revision, iteration, status, owner, value, error, worker, started, finished,
            partition_id, metrics, notes, params_json
        )""",
    )


def _to_2(db: sqlite3.Connection) -> None:
    """Versions of the space, a table of measurements, and a state that names its parameters."""
    kept = (
        "id, revision, iteration, status, owner, value, error, worker, started, finished, "
        "partition_id, notes, params_json"
    )
    _run(
        db,
        f"""
        ALTER TABLE trials RENAME TO old_trials;
        CREATE TABLE spaces (
            version INTEGER PRIMARY KEY, parameters TEXT NOT NULL, constraints TEXT NOT NULL
        );
        CREATE TABLE trials (
            id INTEGER PRIMARY KEY,
            revision INTEGER NOT NULL UNIQUE,  -- rises with every write: readers fetch what is new
            iteration INTEGER UNIQUE,  -- its place in order of finishing
            status TEXT NOT NULL DEFAULT 'pending',
            owner TEXT NOT NULL,
            value REAL,
            error TEXT,
            worker TEXT,
            started REAL,
            finished REAL,
            space_version INTEGER NOT NULL DEFAULT 0 REFERENCES spaces,
            partition_id INTEGER REFERENCES partitions,
            attributes TEXT NOT NULL DEFAULT '{{}}',  -- for results that are not numbers
            notes TEXT NOT NULL,
            params_json TEXT NOT NULL
        );
        CREATE TABLE measurements (
            trial INTEGER NOT NULL REFERENCES trials,
            step REAL,  -- NULL for a final result
            repeat INTEGER NOT NULL DEFAULT 0,
            name TEXT NOT NULL,
            value REAL,
            at REAL
        );
        CREATE INDEX measurements_by_trial ON measurements (trial);
        CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 0), value TEXT NOT NULL);
        INSERT INTO trials ({kept}) SELECT {kept} FROM old_trials""",
    )
    for trial, metrics, at in db.execute("SELECT id, metrics, finished FROM old_trials").fetchall():
        for name, value in json.loads(metrics).items():
            row = trial, name.encode(errors="replace").decode(), value, at
            db.execute("INSERT INTO measurements VALUES (?, NULL, 0, ?, ?, ?)", row)
    meta = {key: json.loads(value) for key, value in db.execute("SELECT * FROM meta").fetchall()}
    _run(db, "DROP TABLE old_trials; DELETE FROM meta WHERE key IN ('state', 'created')")
    if identity := meta.get("identity"):
        space, constraints = identity.pop("space"), identity.pop("constraints")
        db.execute("INSERT INTO spaces VALUES (0, ?, ?)", [*map(json.dumps, (space, constraints))])
        db.execute("UPDATE meta SET value = ? WHERE key = 'identity'", [json.dumps(identity)])
    if private := meta.get("state"):
        names = [
            f"{name}[{i}]" if "size" in spec else name
            for name, spec in space.items()
            for i in range(spec.get("size", 1))
        ]
        partition = [[names[axis] for axis in group] for group in private.pop("partition")]
        state = {"partition": partition, "noisy": private.pop("noisy", False), "private": private}
        db.execute("INSERT INTO state VALUES (0, ?)", [json.dumps(state)])


STEPS = [_to_1, _to_2]  # step i leads from format i
FORMAT = len(STEPS)


def format_of(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction, so a kill leaves the old format, whole."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for found in range(format_of(db), FORMAT):  # another process may have come first
            STEPS[found](db)
            db.execute(f"PRAGMA user_version = {found + 1}")
