"""Formulas written once in plain PyTorch, and run as fused kernels on the CPU and the GPU."""
