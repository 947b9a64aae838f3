// One ANOVA model of Rouder et al. (2012), with every effect sampled: the check of `posterior()`.
// y ~ normal(mu + X theta, sigma); theta[j] ~ normal(0, sigma sqrt(g[group[j]]));
// g ~ inv_gamma(1/2, r^2 / 2); mu and log sigma are flat.
data {
  int<lower=1> N;
  int<lower=1> P;
  int<lower=1> G;
  vector[N] y;
  matrix[N, P] X;
  array[P] int<lower=1, upper=G> group;
  vector<lower=0>[G] r;
}
parameters {
  real mu;
  real log_sigma;
  vector<lower=0>[G] g;
  vector[P] theta;
}
transformed parameters {
  real sigma = exp(log_sigma);
}
model {
  target += inv_gamma_lpdf(g | 0.5, square(r) / 2);
  target += normal_lpdf(theta | 0, sigma * sqrt(g[group]));
  target += normal_id_glm_lpdf(y | X, mu, theta, sigma);
}
