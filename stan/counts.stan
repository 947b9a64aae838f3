// Counts in K groups, each with its own chance or rate, and no link function:
//   count[k] ~ binomial(total[k], theta[k]), or poisson(total[k] * theta[k]).
functions {
#include priors.stan
}
data {
  int<lower=1> K;
  // Real numbers, since Stan's integers end near two billion.
  vector<lower=0>[K] count;
  vector<lower=0>[K] total;                  // trials, or exposure
  int<lower=0, upper=1> is_binomial;
  array[K] vector[11] priors;
  int<lower=0, upper=1> prior_only;
}
transformed data {
  real log_constant = is_binomial ? sum(lchoose(total, count))
                                  : dot_product(count, log(total)) - sum(lgamma(count + 1));
}
parameters {
  vector[n_free(priors)] u;
}
transformed parameters {
  vector[K] theta;
  real lprior;
  {
    vector[K] z = spread_out(u, priors);
    for (k in 1:K) theta[k] = place(z[k], priors[k]);
    lprior = log_priors(z, theta, priors);
  }
}
model {
  target += lprior;
  if (!prior_only) {
    target += log_constant;
    // A term with a count of 0 is left out, so that theta may lie on its bound.
    for (k in 1:K) {
      if (count[k] > 0) target += count[k] * log(theta[k]);
      if (!is_binomial) target += -total[k] * theta[k];
      else if (count[k] < total[k]) target += (total[k] - count[k]) * log1m(theta[k]);
    }
  }
}
