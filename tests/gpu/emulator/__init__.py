"""A CUDA card without the card: the real kernels and host code run on NumPy's memory."""
