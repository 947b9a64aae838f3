"""Array kernels of the Bayesian ANOVA (Rouder et al. 2012)."""
