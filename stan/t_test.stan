// BEST (Kruschke 2013) for one or two groups, each in its own standardised units:
//   y[i] ~ student_t(nu, mu[g], sigma[g]) for i in group g, or normal(mu[g], sigma[g]).
functions {
#include priors.stan
#include weighted.stan

  // Each mu, each sigma and nu, followed by the log prior density of u.
  vector unpack(vector u, data array[] vector priors, data vector pull) {
    int G = rows(pull);
    int K = size(priors);
    vector[K] z = spread_out(u, priors);
    vector[K + 1] theta;
    real log_stretch = 0;
    for (k in (G + 1):K) theta[k] = place(z[k], priors[k]);
    for (g in 1:G) {
      if (pull[g] > 0) {
        real factor = stretch(theta[G + g], pull[g]);
        z[g] *= factor;
        log_stretch += log(factor);
      }
      theta[g] = place(z[g], priors[g]);
    }
    theta[K + 1] = log_priors(z, theta, priors) + log_stretch;
    return theta;
  }
}
data {
  int<lower=1, upper=2> G;
  int<lower=1> M;                            // points a group; a shorter one pads with weight 0
  array[G] vector[M] y;                      // the data, or quadrature nodes that stand for them
  array[G] vector[M] weight;
  real log_constant;                         // returns the likelihood to the user's units
  int<lower=0, upper=1> robust;              // Student t, or else normal
  array[2 * G + robust] vector[11] priors;   // each mu, each sigma, nu
  vector<lower=0, upper=1>[G] pull;
  int<lower=0, upper=1> prior_only;
  int<lower=0, upper=1> report;              // off while sampling: writing costs a tenth of a run
}
transformed data {
  int K = size(priors);
  array[G] matrix[M, 3] powers;
  vector[G] n;
  for (g in 1:G) {
    powers[g] = append_col(rep_vector(1, M), append_col(y[g], square(y[g])));
    n[g] = sum(weight[g]);
  }
}
parameters {
  vector[n_free(priors)] u;
}
transformed parameters {
  vector[report * K] parameter;              // each mu, each sigma, nu
  if (report) parameter = unpack(u, priors, pull)[1:K];
}
model {
  vector[K + 1] theta = unpack(u, priors, pull);
  target += theta[K + 1];
  if (!prior_only) {
    target += robust ? fma(sum(n), student_t_constant(theta[K], 1), log_constant) : log_constant;
    for (g in 1:G) {
      vector[3] form = distance_form(theta[g], theta[G + g]);
      if (robust) {
        target += fma(-n[g], log(theta[G + g]),
                      student_t_kernel(powers[g], weight[g], 1, theta[K], form));
      } else {
        target += weighted_normal_lpdf(powers[g] | weight[g], n[g], 1, form, log(theta[G + g]));
      }
    }
  }
}
