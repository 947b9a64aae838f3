"""Array kernels for marginal likelihoods and Bayes factors."""
