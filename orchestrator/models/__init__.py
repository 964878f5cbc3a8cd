"""Gaussian processes: arrays in, arrays out.

`additive` and `kernels` are the paper's model. `covariance`, `fitting`, `posterior` and
`decomposition` are the richer one of `auto`, which minimises; importing them loads Numba.

Symbols and shapes
    n, D, M, d   observations, columns, groups, columns of one group
    X  (n, D)    observed points, in the unit cube
    U  (n, D)    the same, centred and ordered by group
    y  (n,)      their values, standardised
    Z  (m, D)    points to predict at; (m, d) within one group
    K  (n, n)    covariance of the observations, noise included
    L  (n, n)    its lower Cholesky factor
    alpha (n,)   K⁻¹ y
"""
