"""The densities: Gaussian mixtures and kernels, on warped numbers and on levels."""
