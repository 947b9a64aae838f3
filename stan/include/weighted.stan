// Likelihoods of weighted points in d dimensions. Data enter as the rows of `powers`, which hold
// their monomials up to degree 2, so that powers * form is each point's squared Mahalanobis
// distance. A point of weight w counts as w observations, and n is the sum of the weights.
// log_det is the log of the product of the scales.

// One observation's normalising constant. In two dimensions its gamma functions cancel.
real student_t_constant(real nu, int d) {
  if (d == 2) return -log(2 * pi());
  return lgamma(0.5 * (nu + d)) - lgamma(0.5 * nu) - 0.5 * d * log(pi() * nu);
}

real student_t_kernel(data matrix powers, data vector weight, int d, real nu, vector form) {
  return fma(-0.5, nu, -0.5 * d) * dot_product(weight, log1p(powers * (form / nu)));
}

real weighted_student_t_lpdf(data matrix powers, data vector weight, data real n, int d,
                             real nu, vector form, real log_det) {
  return fma(n, student_t_constant(nu, d) - log_det, student_t_kernel(powers, weight, d, nu, form));
}

real weighted_normal_lpdf(data matrix powers, data vector weight, data real n, int d,
                          vector form, real log_det) {
  return -n * (0.5 * d * log(2 * pi()) + log_det) - 0.5 * dot_product(weight' * powers, form);
}

// The form of ((x - mu) / sigma)^2 over the powers 1, x, x^2.
vector distance_form(real mu, real sigma) {
  real precision = inv_square(sigma);
  real shift = mu * precision;
  return [mu * shift, -2 * shift, precision]';
}

// How much wider a mean's posterior is at this sigma than at sigma = 1, where `pull` is the data's
// share of its precision. Sampling the mean in these units removes the funnel of small samples.
real stretch(real sigma, data real pull) {
  return inv_sqrt(fma(pull, inv_square(sigma), 1 - pull));
}
