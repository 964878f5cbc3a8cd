"""The default optimiser, which docs/method.md describes.

`optimizer` is the way in, and `policy` has the hand-set numbers. The first trials come from
`design`, and the later ones from `step`. `related` and `likely` add what is known beforehand.
`safety`, `thrift` and `censoring` deal with failures, costs and trials that were cut short.
Only `optimizer` knows which kind of model is used.
"""
