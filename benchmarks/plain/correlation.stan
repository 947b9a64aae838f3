// The model of cor_test, as one would write it by hand: a vectorised bivariate Student t
// likelihood over all the pairs, in their own units.
data {
  int<lower=1> n;
  array[n] vector[2] pairs;
  vector[2] centre;
  vector<lower=0>[2] spread;
}
parameters {
  real<lower=-1, upper=1> rho;
  vector[2] mu;
  vector<lower=spread / 1000, upper=spread * 1000>[2] sigma;
  real<lower=1> nu;
}
model {
  mu ~ normal(centre, 1000 * spread);
  nu - 1 ~ exponential(1.0 / 29);
  pairs ~ multi_student_t_cholesky(nu, mu, [[sigma[1], 0],
                                            [rho * sigma[2], sqrt(1 - square(rho)) * sigma[2]]]);
}
