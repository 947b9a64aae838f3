"""The only code that knows cmdstanpy and bridgestan: sampling and log densities."""
