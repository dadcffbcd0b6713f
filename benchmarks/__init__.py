"""Time relatum beside its peers on the same work: `python -m benchmarks --help`.

Every measurement runs in a process of its own, one at a time. Peak memory is that process's peak resident size on the
CPU, libraries included, and PyTorch's peak allocation on CUDA. relatum is timed through whole public calls, set-up
included. Peers are timed at a steady pace with their set-up excluded, which favours them. On a machine's
first run, relatum's peak on the CPU also holds the compiling of its kernels.

The suite `models` departs from this: it has one process for each library, reports no memory, and leaves out the set-up
of training on both sides.

The suite `predict` times single warm calls on both sides.

The suites `encoders` and `layers` time single warm steps, and `encoders` counts memory above the idle process.

`suites` states the work, and each module of `systems` states where its library departs from it.
"""
