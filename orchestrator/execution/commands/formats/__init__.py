"""Writes values into scripts and files, so that whatever reads those gets each value back.

Each placeholder is first replaced by a mark: one character that means nothing in any format. A
format's `fill` finds out where each mark stands, and writes its value as that place needs.

    marks.py       the marks, and the values behind them
    files.py       chooses a file's format: `json_toml`, `yaml`, `xml`, `lines` or `shell`
    absent.py      takes the parameters that a trial lacks out of free text
    brackets.py    takes them out of lists and mappings in brackets
    runners.py     knows which words of a command a shell will read
    expansions.py  shows a secret as "$PW" in the command that the user sees
"""
