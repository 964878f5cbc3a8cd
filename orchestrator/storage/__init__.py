"""A study's files.

store.py        its tables as records, with `metadata.py` and the files that end in `_rows.py`
database.py     the SQLite file and its transactions; `connections.py` keeps readers harmless
migrations.py   the formats; `scrubbing.py` takes secrets out of old ones
locks.py        who may run or write a study
sweep.py        a sweep's list of its studies
archive.py      a folder as bytes, for another machine
outputs.py      files that are written among the user's own
"""
