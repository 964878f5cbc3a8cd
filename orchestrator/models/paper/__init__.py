"""The additive Gaussian process of the paper, which the methods in `optimizers.paper` use."""
