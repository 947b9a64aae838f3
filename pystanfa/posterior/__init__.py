"""Summaries and diagnostics of draws and grids."""
