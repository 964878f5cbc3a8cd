"""Getting trials out of a study, and into one.

Out: `table` makes a row of each trial, and `export` writes those rows as CSV.

In: a source becomes a `Sheet` of text, for example by `csv_file` or `optuna_trials`. `columns`
finds what each column holds, and `results` reads each row, with the help of `cells` and `numbers`.
`found` keeps the rows that fit the space, and `warm_start` adds those that the study lacks.
`part_columns` reads a table that has results by workload.
`related` reads a source whose space and metrics may differ.
"""
