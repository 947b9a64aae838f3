// A density whose derivatives are known, for testing the adapter.
data {
  real centre;
}
parameters {
  real a;
  real<lower=0> b;
}
transformed parameters {
  real product = a * b;
  if (a > 100) {
    reject("a is too far out");
  }
}
model {
  a ~ normal(centre, 1);
  b ~ exponential(2);
  if (a < -100) {
    target += not_a_number();
  }
}
generated quantities {
  real noise = std_normal_rng();
}
