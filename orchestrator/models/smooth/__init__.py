"""The Gaussian process that `auto` uses: a smooth term for each group, and a few over all columns.

`kind` has the settings and is the way in. `covariance` has the formula, and `learning` says when
its hyperparameters and groups are fitted again. Most of the modules load Numba, which is slow.
"""
