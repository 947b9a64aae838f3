"""One module or package per analysis."""
