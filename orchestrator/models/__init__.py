"""Models of an objective: arrays in, arrays out.

`protocol` says what the rest of the package may know of a model. Each kind of model has a folder:
`smooth` is the one that `auto` uses, and `paper` is the simpler one of the published methods.
`ramps` has the cheap sketches of models, of which a `trend` from related studies is made.
`selection` is a sparse linear regression, for quick guesses and explanations.

Symbols and shapes
    n, D, M, d   observations, columns, groups, columns of one group
    X  (n, D)    observed points, in the unit cube
    U  (n, D)    the same, centred and ordered by group
    y  (n,)      their values, standardised
    Z  (m, D)    points to predict at; (m, d) within one group
    K  (n, n)    covariance of the observations, noise included
    L  (n, n)    its lower Cholesky factor
    alpha (n,)   K⁻¹ y

An axis is one scalar parameter. It has one column, or one for each of three or more options.
"""
