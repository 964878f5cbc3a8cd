"""The Gaussian process that `auto` uses. Importing its modules loads Numba."""
