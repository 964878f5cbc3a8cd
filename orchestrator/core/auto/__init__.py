"""The maths of the default optimiser, which docs/method.md describes. It minimises.

Here points are centred: u = 2 x − 1 lies in [−1, 1], and U (n, D) holds the observed ones.
Importing these modules loads Numba.
"""
