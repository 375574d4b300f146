"""A lockfile and a test gate for WebGPU kernels. `wgslock.api` is its Python interface."""
