"""Times a small workload under the given pragmas, and prints the result as its last line."""

import argparse
import json
import random
import sqlite3
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROWS = 5_000


def workload(db: sqlite3.Connection, batch: int) -> None:
    rng = random.Random(0)
    db.execute("CREATE TABLE events (id INTEGER PRIMARY KEY, account INTEGER, note TEXT)")
    db.execute("CREATE INDEX by_account ON events (account)")
    for row in range(ROWS):
        db.execute("INSERT INTO events VALUES (?, ?, ?)", (row, rng.randrange(500), "x" * 400))
        if (row + 1) % batch == 0:
            db.commit()
    for account in range(500):
        db.execute("SELECT * FROM events WHERE account = ? ORDER BY note", [account]).fetchall()
    db.execute("DELETE FROM events WHERE account % 2 = 0")
    db.commit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--batch", type=int, required=True, help="rows in a transaction")
    parser.add_argument("pragmas", nargs="*", metavar="NAME=VALUE")
    given = parser.parse_args()
    with TemporaryDirectory(dir=given.folder) as scratch:
        file = Path(scratch, "bench.db")
        connection = sqlite3.connect(file)
        for pragma in given.pragmas:
            connection.execute(f"PRAGMA {pragma}")
        began = time.perf_counter()
        workload(connection, given.batch)
        connection.close()
        print(json.dumps({"seconds": time.perf_counter() - began, "bytes": file.stat().st_size}))
