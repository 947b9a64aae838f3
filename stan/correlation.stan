// A robust correlation, in standardised units:
//   (x[i], y[i]) ~ multi_student_t(nu, mu, Sigma), or multi_normal(mu, Sigma),
//   where Sigma has the scales sigma[1] and sigma[2] and the correlation rho.
functions {
#include priors.stan
#include weighted.stan
}
data {
  int<lower=1> M;
  // The data, or quadrature nodes that stand for them. They come decorrelated, which keeps their
  // digits when rho is near 1: y = tilt * x + sqrt(1 - tilt^2) * e.
  vector[M] x;
  vector[M] e;
  real<lower=-1, upper=1> tilt;
  vector[M] weight;
  real log_constant;                         // returns the likelihood to the user's units
  int<lower=0, upper=1> robust;              // Student t, or else normal
  array[5 + robust] vector[11] priors;       // rho, mu[1], mu[2], sigma[1], sigma[2], nu
  int<lower=0, upper=1> conditional;         // sample y's parameters given x's
  int<lower=0, upper=1> prior_only;
}
transformed data {
  int K = size(priors);
  real n = sum(weight);
  real rest = sqrt((1 - tilt) * (1 + tilt));
  matrix[M, 6] powers = [rep_row_vector(1, M), x', e', square(x)', (x .* e)', square(e)']';
}
parameters {
  vector[n_free(priors)] u;
}
transformed parameters {
  vector[K] theta;                           // rho, mu[1], mu[2], sigma[1], sigma[2], nu
  real lprior = 0;
  {
    vector[K] z = spread_out(u, priors);
    real rho = place(z[1], priors[1]);
    theta[1] = rho;
    theta[4] = place(z[4], priors[4]);
    if (conditional) {
      // As rho nears 1, y's mean and scale are tied ever more closely to x's. Sampling what is
      // left of them, in units that shrink with it, removes that funnel.
      real unexplained = (1 - rho) * (1 + rho);
      real left = sqrt(unexplained);
      real scale_left = sqrt(unexplained * (2 - unexplained));
      z[5] = fma(1 - unexplained, z[4], scale_left * z[5]);
      theta[5] = place(z[5], priors[5]);
      z[3] = theta[5] * fma(rho, z[2], left * z[3]);
      z[2] *= theta[4];
      lprior += log(scale_left * left * theta[4] * theta[5]);
    } else {
      theta[5] = place(z[5], priors[5]);
    }
    for (k in 2:3) theta[k] = place(z[k], priors[k]);
    if (robust) theta[6] = place(z[6], priors[6]);
    lprior += log_priors(z, theta, priors);
  }
}
model {
  target += lprior;
  if (!prior_only) {
    // The Cholesky form: the two whitened residuals are a0 + a1 * x and b0 + b1 * x + b2 * e.
    real left = sqrt((1 - theta[1]) * (1 + theta[1]));
    real slope = theta[1] / left;
    real a1 = inv(theta[4]);
    real a0 = -theta[2] * a1;
    real b = inv(theta[5] * left);
    real b0 = -fma(theta[3], b, slope * a0);
    real b1 = tilt * b - slope * a1;
    real b2 = rest * b;
    vector[6] form = [fma(a0, a0, square(b0)), 2 * fma(a0, a1, b0 * b1), 2 * b0 * b2,
                      fma(a1, a1, square(b1)), 2 * b1 * b2, square(b2)]';
    target += log_constant;
    if (robust) {
      target += weighted_student_t_lpdf(powers | weight, n, 2, theta[6], form, -log(a1 * b));
    } else {
      target += weighted_normal_lpdf(powers | weight, n, 2, form, -log(a1 * b));
    }
  }
}
