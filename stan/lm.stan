// Linear and mixed models:  y ~ normal(X beta + Z b, sigma), or student_t(nu, ...),
// where each level of a grouping factor has its effects b ~ multi_normal(0, Sigma[factor]).
//
// Normal errors need only sufficient statistics, and the first factor's b is integrated out.
// Everything else is mapped from u by a normal approximation to its conditional posterior, with
// the Jacobian. That shapes what the sampler sees, and leaves the posterior exact.
functions {
#include priors.stan
#include levels.stan
}
data {
  int<lower=1> N;
  int<lower=0, upper=1> robust;           // Student t, or else normal
  int<lower=0, upper=1> prior_only;

  int<lower=0> G;                         // grouping factors
  int<lower=0, upper=1> integrated;       // whether the first is integrated out
  array[G] int J;                         // levels
  array[G] int K;                         // effects a level
  array[sum(K)] int first;                // the first effect that each one correlates with
  int<lower=0> Q;                         // effects in all
  int<lower=0> B;                         // those that are sampled: the last

  // sigma, nu, the SDs, the partial correlations, the P - F coefficients with bounds, the F without
  int<lower=0> P;
  int<lower=0, upper=P> F;
  int<lower=1> S;
  array[S] vector[11] priors;
  // An SD moves as knee * sinh(bend * softplus(v)): on a log scale when far above the noise or
  // very near 0, and linearly in between, where a log scale would end in a cliff. 0: no bend.
  vector[S - F] bend;
  vector[S - F] knee;

  // beta is measured from a rough fit, whose residuals are e. M = N for Student t, else P + 1.
  int<lower=0> M;
  matrix[M, P] X;                         // with normal errors, [X e] is replaced by its QR factor
  vector[M] e;
  matrix[robust ? 0 : Q, P] ZX;           // Z'X
  vector[robust ? 0 : Q] Ze;              // Z'e
  int<lower=0> n_links;                   // sparse: Z for Student t, else Z'Z's last B columns
  vector[n_links] link;
  array[n_links] int link_column;
  array[(robust ? N : Q) + 1] int link_start;

  // Each level's information times sigma^2: Z'Z in the integrated factor, else an approximation.
  matrix[Q, G > 0 ? max(K) : 0] information;
  vector[sum(J)] count;                   // the number of levels that each one stands for
  vector[B] score;                        // information times a rough estimate of b
  int<lower=0> R;                         // a rotation of the levels sets apart what beta absorbs
  matrix[B > 0 ? sum(J) : 0, R] turn;
  matrix[B > 0 ? sum(J) : 0, R] plane;

  // The F coefficients: origin + response * [other coefficients, b] + basis * (about normal(0, 1))
  vector[F] origin;
  matrix[F, P - F + B] response;
  matrix[F, F] basis;
  vector[F] noise_share;                  // the part of its precision that goes with 1 / sigma^2
  vector[F] drift;                        // how its mean moves with 1 / sigma^2
  real rough_sigma;
  vector[F] prior_precision;              // of normal approximations to their priors
  vector[F] prior_mean;
  int<lower=0, upper=1> few_levels;       // whether their spread follows the first factor's Sigma
}
transformed data {
  int C = S - F;
  array[C] vector[11] mapped = priors[1:C];
  int n_mapped = n_free(mapped);
  vector[C] v_start;
  vector[C] v_width;
  for (s in 1:C) {
    if (bend[s] > 0) {
      real angle = asinh(exp(start_of(priors[s])) / knee[s]);
      v_start[s] = angle / bend[s] + log1m_exp(-angle / bend[s]);
      v_width[s] = width_of(priors[s]) * tanh(angle) / (bend[s] * inv_logit(v_start[s]));
    }
  }

  int Q1 = Q - B;
  int is_dense = !robust && n_links > 0.1 * Q * B;
  matrix[is_dense ? Q : 0, is_dense ? B : 0] links;
  if (is_dense && B > 0) links = csr_to_dense_matrix(Q, B, link, link_column, link_start);

  matrix[F, F] prior_pull = diag_post_multiply(basis', prior_precision);
  real log_basis = F > 0 ? log_determinant(basis) : 0;
  for (s in (C + 1):S) log_basis -= log(width_of(priors[s]));  // log_prior adds it
  matrix[F, F] prior_part = prior_pull * basis;
  matrix[few_levels ? M : 0, F] XT;
  matrix[few_levels ? Q : 0, F] ZXT;
  if (few_levels) {
    XT = X[ : , (P - F + 1):P] * basis;
    ZXT = ZX[ : , (P - F + 1):P] * basis;
  }
  matrix[F, F] data_part = few_levels ? crossprod(XT) : rep_matrix(0, F, F);
}
parameters {
  vector[n_mapped + B + F] u;
}
transformed parameters {
  vector[S] theta;                        // in the order of `priors`
  vector[B] b;
  real lprior = 0;                        // of u: theta and b, with the Jacobian
  real log_likelihood = 0;
  {
    vector[C] z = spread_out(u, mapped);
    for (s in 1:C) {
      if (bend[s] > 0) {
        real v = fma(v_width[s], z[s], v_start[s]);
        real angle = bend[s] * log1p_exp(v);
        z[s] = (log(knee[s] * sinh(angle)) - start_of(priors[s])) / width_of(priors[s]);
        lprior += log(bend[s] * v_width[s] / width_of(priors[s]) / tanh(angle)) + log_inv_logit(v);
      }
      theta[s] = place(z[s], priors[s]);
      lprior += log_prior(z[s], theta[s], priors[s]);
    }
    real sigma = theta[1];

    int J1 = integrated ? J[1] : 0;
    int K1 = integrated ? K[1] : 0;
    matrix[K1, K1] root1;
    array[K1, K1] vector[J1] L1;
    int sd_at = 1 + robust;
    int partial_at = sd_at + sum(K);
    int effect_at = 0;
    int level_at = 0;
    for (g in 1:G) {
      array[K[g]] int own_first = segment(first, sd_at - robust, K[g]);
      int n_own = choose(K[g] + 1, 2) - sum(own_first);
      int n = J[g] * K[g];
      matrix[K[g], K[g]] root = covariance_root(theta[(sd_at + 1):(sd_at + K[g])] / sigma,
                                                theta[(partial_at + 1):(partial_at + n_own)],
                                                own_first);
      array[K[g], K[g]] vector[J[g]] L
        = level_cholesky(block(information, effect_at + 1, 1, n, K[g]), root);
      real log_det = level_log_det(L, segment(count, level_at + 1, J[g]));
      if (g <= integrated) {
        root1 = root;
        L1 = L;
        log_likelihood -= log_det;
      } else {
        int at = effect_at - Q1 + 1;
        matrix[J[g], K[g]] w
          = level_unwhiten(L, level_whiten(L, root / sigma, segment(score, at, n))
                              + to_matrix(segment(u, n_mapped + at, n), J[g], K[g]));
        lprior += std_normal_lpdf(to_vector(w)) - log_det;
        w += block(turn, level_at + 1, 1, J[g], R) * (block(plane, level_at + 1, 1, J[g], R)' * w);
        b[at:(at + n - 1)] = to_vector(w * (sigma * root'));
      }
      sd_at += K[g];
      partial_at += n_own;
      effect_at += n;
      level_at += J[g];
    }

    // Z b for Student t; else Z'(e - Z b).
    vector[robust ? N : Q] linked;
    if (B == 0) {
      linked = robust ? rep_vector(0, N) : Ze;
    } else if (robust) {
      linked = csr_matrix_times_vector(N, B, link, link_column, link_start, b);
    } else if (is_dense) {
      linked = Ze - links * b;
    } else {
      linked = Ze - csr_matrix_times_vector(Q, B, link, link_column, link_start, b);
    }

    vector[P] beta;
    beta[1:(P - F)] = theta[(S - P + 1):C];
    if (F > 0) {
      vector[F] x = tail(u, F);
      vector[F] centre = origin;
      if (P - F + B > 0) centre += response * append_row(beta[1:(P - F)], b);
      if (few_levels) {
        beta[(P - F + 1):P] = centre;
        matrix[Q1, F] white;
        for (f in 1:F) white[ : , f] = to_vector(level_whiten(L1, root1, ZXT[1:Q1, f]));
        vector[F] slope = XT' * (e - X * beta)
          - white' * to_vector(level_whiten(L1, root1, head(linked - ZX * beta, Q1)));
        if (B > 0) slope -= ZXT[(Q1 + 1):Q]' * b;
        slope = slope / square(sigma) + prior_pull * (prior_mean - centre);
        matrix[F, F] L = cholesky_decompose(symmetrize_from_lower_tri(
          (data_part - crossprod(white)) / square(sigma) + prior_part));
        x = mdivide_right_tri_low((mdivide_left_tri_low(L, slope) + x)', L)';
        lprior -= sum(log(diagonal(L)));
      } else {
        real change = square(rough_sigma / sigma) - 1;
        vector[F] spread = inv_sqrt(1 + change * noise_share);
        x = spread .* (x - change * spread .* drift);
        lprior += sum(log(spread));
      }
      theta[(C + 1):S] = centre + basis * x;
      beta[(P - F + 1):P] = theta[(C + 1):S];
      lprior += log_basis;
      for (s in (C + 1):S) lprior += log_prior(0, theta[s], priors[s]);
    }

    if (!prior_only) {
      vector[M] residual = P > 0 ? e - X * beta : e;
      if (robust) {
        if (B > 0) residual -= linked;
        log_likelihood += student_t_lpdf(residual | theta[2], 0, sigma);
      } else {
        real squares = dot_self(residual);
        if (G > 0) {
          vector[Q] fixed_part = P > 0 ? ZX * beta : rep_vector(0, Q);
          vector[Q] left = linked - fixed_part;   // Z' times the residuals
          if (B > 0) squares -= dot_product(b, tail(left + Ze - fixed_part, B));
          squares -= dot_self(to_vector(level_whiten(L1, root1, head(left, Q1))));
        }
        log_likelihood -= 0.5 * squares / square(sigma) + N * (log(sigma) + 0.5 * log(2 * pi()));
      }
    }
  }
}
model {
  target += lprior + log_likelihood;
}
