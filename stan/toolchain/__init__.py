"""Compiles the Stan programs: `python -m toolchain` from `stan/`, or through the wheel's hook."""
