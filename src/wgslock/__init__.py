"""A lockfile and a test gate for WebGPU kernels."""
