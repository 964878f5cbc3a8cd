"""The maths of the default optimiser, which docs/method.md describes. It minimises.

Here points are centred: u = 2 x − 1 lies in [−1, 1], and U (n, D) holds the observed ones.
Importing these modules loads Numba.
"""

import numpy as np

# Once glibc has freed a large block it keeps smaller ones for reuse. Until then every n × n
# temporary costs page faults, which double the time of a fit.
np.empty(30 * 2**20, dtype=np.uint8)
