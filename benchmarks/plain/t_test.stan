// The two-sample model of t_test, as one would write it by hand: a vectorised Student t
// likelihood over all the data, in their own units.
data {
  int<lower=1> n_x;
  int<lower=1> n_y;
  vector[n_x] x;
  vector[n_y] y;
  real centre;
  real<lower=0> spread;
}
parameters {
  real mu_x;
  real mu_y;
  real<lower=spread / 1000, upper=spread * 1000> sigma_x;
  real<lower=spread / 1000, upper=spread * 1000> sigma_y;
  real<lower=1> nu;
}
model {
  mu_x ~ normal(centre, 1000 * spread);
  mu_y ~ normal(centre, 1000 * spread);
  nu - 1 ~ exponential(1.0 / 29);
  x ~ student_t(nu, mu_x, sigma_x);
  y ~ student_t(nu, mu_y, sigma_y);
}
generated quantities {
  real mu_diff = mu_x - mu_y;
  real sigma_diff = sigma_x - sigma_y;
  real eff_size = mu_diff / sqrt((square(sigma_x) + square(sigma_y)) / 2);
}
