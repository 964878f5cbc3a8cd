"""The maths: arrays in, arrays out.

Symbols and shapes
    n, D, M, d   observations, columns, groups, columns of one group
    X  (n, D)    observed points, in the unit cube
    y  (n,)      their values, standardised
    Z  (m, D)    points to predict at; (m, d) within one group
    K  (n, n)    covariance of the observations, noise included
    L  (n, n)    its lower Cholesky factor
    alpha (n,)   K⁻¹ y
"""
