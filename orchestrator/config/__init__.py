"""What a study is and how it is run, as checked data. Every way in produces a `StudySpec`.

pydantic is slow to import, so the commands that only read a study must not import these models.
"""
