"""Makes a `RelatedStudy` of a source, whose space and metrics may differ from today's.

`past` holds a source's results under the source's own names. It comes from a study of ours or,
by `tables`, from a sheet. `matching` then gives it today's names, with the help of `values`, and
`thinning` bounds its size. `masking` keeps secrets out of what is stored.
"""
