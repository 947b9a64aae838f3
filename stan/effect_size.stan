// The t test with a prior on the effect size delta, for Bayes factors:
//   y[i] ~ student_t(nu, mu[g], sigma[g]) or normal(mu[g], sigma[g]), for one or two groups.
// With sigma^2 the mean of the sigma[g]^2, the mean or the difference of means is delta * sigma.
// The grand mean and log(sigma) are flat, and the first group's share of the variance is
// Beta(1.5, 1.5).
functions {
#include priors.stan
#include weighted.stan
}
data {
  int<lower=1, upper=2> G;
  int<lower=1> M;                            // points a group; a shorter one pads with weight 0
  array[G] vector[M] y;                      // (value - the group's centre) / its unit
  array[G] vector[M] weight;
  vector<lower=0>[G] unit;
  real observed;                             // the centre, or difference of centres, from the null
  vector<lower=0>[G] anchor;                 // how firmly each centre holds the grand mean
  int<lower=0, upper=1> robust;              // Student t, or else normal
  int<lower=0, upper=1> unequal;             // a variance for each group
  array[1 + robust] vector[11] priors;       // delta, nu

  // z = start + root * u holds the free priors' z, log(sigma), the grand mean, the share's logit.
  int<lower=1> K;
  vector[K] start;
  matrix[K, K] root;

  // Where the posterior has several modes, a run keeps to the soft cell around one of them. The
  // cells' weights add up to 1 everywhere, so their marginal likelihoods add up to the whole.
  int<lower=1> C;
  int<lower=1, upper=C> cell;
  matrix[C, 2 * G] cell_slopes;
  vector[C] cell_offsets;
}
transformed data {
  int F = n_free(priors);
  real log_jacobian = log_determinant(root);
  array[G] matrix[M, 3] powers;
  vector[G] n;
  for (g in 1:G) {
    powers[g] = append_col(rep_vector(1, M), append_col(y[g], square(y[g])));
    n[g] = sum(weight[g]);
  }
}
parameters {
  vector[K] u;
}
transformed parameters {
  vector[1 + robust] theta;                  // delta, nu
  vector[G] mu;                              // like y, from each group's centre and in its unit
  vector[G] sigma;
  real lprior = log_jacobian;
  {
    vector[K] z = start + root * u;
    vector[1 + robust] free = spread_out(z, priors);
    for (k in 1:(1 + robust)) theta[k] = place(free[k], priors[k]);
    lprior += log_priors(free, theta, priors);

    real pooled = exp(z[F + 1]);
    real gap = observed - theta[1] * pooled;
    sigma = rep_vector(pooled, G);
    if (unequal) {
      vector[2] log_shares = log_inv_logit([z[K], -z[K]]');
      sigma *= sqrt2();
      sigma .*= exp(0.5 * log_shares);
      lprior += 1.5 * sum(log_shares) - lbeta(1.5, 1.5);
    }
    if (G == 1) {
      mu[1] = -gap;
    } else {
      // The grand mean is measured from where the centres put it, in its standard errors.
      vector[2] precision = anchor ./ square(sigma);
      real total = sum(precision);
      mu = z[F + 2] * inv_sqrt(total) + gap / total * [-precision[2], precision[1]]';
      lprior -= 0.5 * log(total);
    }
    mu ./= unit;
    sigma ./= unit;
  }
}
model {
  target += lprior;
  for (g in 1:G) {
    vector[3] form = distance_form(mu[g], sigma[g]);
    if (robust) {
      target += weighted_student_t_lpdf(powers[g] | weight[g], n[g], 1, theta[2], form,
                                        log(sigma[g]));
    } else {
      target += weighted_normal_lpdf(powers[g] | weight[g], n[g], 1, form, log(sigma[g]));
    }
  }
  if (C > 1) {
    target += log_softmax(cell_slopes * append_row(asinh(mu), log(sigma)) + cell_offsets)[cell];
  }
}
