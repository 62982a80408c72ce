"""The experts of a learned density: Gaussian mixtures and kernels, on warped numbers and on levels."""
