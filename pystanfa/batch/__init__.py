"""Any analysis over many groups or outcomes."""

from pystanfa.batch.analysis import batch

__all__ = ["batch"]
