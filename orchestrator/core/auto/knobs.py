import json, os

_given = json.loads(os.environ.get("KNOBS", "{}"))


def K(name, default):
    return _given.get(name, default)
