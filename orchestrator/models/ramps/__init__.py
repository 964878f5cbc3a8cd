"""Functions that are sums of a few terms, each a product of up to three ramps.

A ramp rises smoothly from 0 to 1 along one column. Such a sum can be stored as JSON, and takes
about a microsecond to evaluate. `curves` holds such sums, `sketch` finds one that imitates a model,
and `loops` loads Numba.
"""
