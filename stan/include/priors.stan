// Priors as data. Each scalar parameter has a row of 11 numbers, in standardised units: its prior,
// and how it follows from a number z that the sampler moves freely, roughly as a standard normal.

// 0 fixed, 1 unbounded, 2 bounded below, 3 bounded above, 4 both, 5 unbounded with heavy tails,
// 6 bounded below and linear past a knee: on the log scale, an exponential tail is a cliff.
int shape_of(data vector prior) { return to_int(prior[1]); }
// start + width * z is the parameter on its unconstrained scale. A fixed one stays at start.
real start_of(data vector prior) { return prior[2]; }
real width_of(data vector prior) { return prior[3]; }
real lower_of(data vector prior) { return prior[4]; }
real upper_of(data vector prior) { return prior[5]; }
real knee_of(data vector prior) { return prior[5]; }
// 0 flat, 1 normal, 2 Student t with a degrees of freedom, 3 Gamma(a), 4 Beta(a, b).
int family_of(data vector prior) { return to_int(prior[6]); }
real location_of(data vector prior) { return prior[7]; }
real scale_of(data vector prior) { return prior[8]; }
real a_of(data vector prior) { return prior[9]; }
real b_of(data vector prior) { return prior[10]; }
// The log of the prior's normalising constant, with truncation and the Jacobian's fixed factors.
real constant_of(data vector prior) { return prior[11]; }

real log_span(data vector prior) {
  return log((upper_of(prior) - lower_of(prior)) / scale_of(prior));
}

// The number of parameters that are not fixed.
int n_free(data array[] vector priors) {
  int n = 0;
  for (k in 1:size(priors)) n += shape_of(priors[k]) > 0;
  return n;
}

// A z for every prior: the leading elements of u in turn, and 0 where the parameter is fixed.
vector spread_out(vector u, data array[] vector priors) {
  vector[size(priors)] z;
  int n = 0;
  for (k in 1:size(priors)) {
    if (shape_of(priors[k]) > 0) {
      n += 1;
      z[k] = u[n];
    } else {
      z[k] = 0;
    }
  }
  return z;
}

// The parameter's value at z.
real place(real z, data vector prior) {
  int shape = shape_of(prior);
  if (shape == 0) return start_of(prior);
  real v = fma(width_of(prior), z, start_of(prior));
  if (shape == 1) return v;
  if (shape == 2) return lower_of(prior) + exp(v);
  if (shape == 3) return upper_of(prior) - exp(-v);
  if (shape == 4) return fma(upper_of(prior) - lower_of(prior), inv_logit(v), lower_of(prior));
  if (shape == 5) return fma(scale_of(prior), sinh(v), location_of(prior));
  return fma(knee_of(prior), log1p_exp(v), lower_of(prior));
}

// The log prior density of z: that of x = place(z, prior), with the Jacobian.
real log_prior(real z, real x, data vector prior) {
  int shape = shape_of(prior);
  int family = family_of(prior);
  if (shape == 0) return 0;

  if (shape == 1 && family == 1) {  // The commonest case, in the fewest operations.
    return fma(-0.5, square(fma(z, width_of(prior) / scale_of(prior),
                                (start_of(prior) - location_of(prior)) / scale_of(prior))),
               constant_of(prior));
  }

  // The Jacobian's fixed factors are in the prior's constant.
  real v = fma(width_of(prior), z, start_of(prior));
  real lp = shape == 1 ? constant_of(prior)
          : shape == 2 ? constant_of(prior) + v
          : shape == 3 ? constant_of(prior) - v
          : shape == 4 ? fma(2, log_inv_logit(v), constant_of(prior) - v)
          : shape == 5 ? constant_of(prior) + log(cosh(v))
          : constant_of(prior) + log_inv_logit(v);
  if (family == 0) return lp;

  real y = (x - location_of(prior)) / scale_of(prior);
  if (family == 1) return fma(-0.5, square(y), lp);
  if (family == 2) return fma(-0.5 * (a_of(prior) + 1), log1p(square(y) / a_of(prior)), lp);

  // At a family's own bound, log(y) and log(1 - y) come from v, since x may round to the bound.
  if (a_of(prior) != 1) {
    lp += (a_of(prior) - 1) * (lower_of(prior) != location_of(prior) ? log(y)
                               : shape == 2 ? v - log(scale_of(prior))
                               : shape == 4 ? log_inv_logit(v) + log_span(prior)
                               : v > -30 ? log(y) : v + log(knee_of(prior) / scale_of(prior)));
  }
  if (family == 3) return lp - y;
  if (b_of(prior) != 1) {
    lp += (b_of(prior) - 1) * (upper_of(prior) != location_of(prior) + scale_of(prior) ? log1m(y)
                               : log1m_inv_logit(v) + log_span(prior));
  }
  return lp;
}

// The sum of log_prior over all parameters.
real log_priors(vector z, vector x, data array[] vector priors) {
  real lp = 0;
  for (k in 1:size(priors)) lp += log_prior(z[k], x[k], priors[k]);
  return lp;
}
