"""Records on disk: saved results, and the cache."""
