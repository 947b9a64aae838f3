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
  array[G, G > 0 ? max(K) : 0] int first; // the first effect that each one correlates with
  int<lower=0> Q;                         // effects in all
  int<lower=0> B;                         // those that are sampled: the last

  // sigma, nu, the SDs, the partial correlations, P - F coefficients that move one by one, and
  // F unbounded ones that move together.
  int<lower=0> P;
  int<lower=0, upper=P> F;
  int<lower=1> S;
  array[S] vector[11] priors;
  // An exponential map ends in a cliff where the likelihood falls off, so it is made linear there.
  // An SD moves as knee * sinh(bend * softplus(v)). A coefficient with a narrow, heavy-tailed prior
  // moves as knee * asinh(sinh(v) / knee) prior scales, and has its data at v = bend. Else 0.
  vector[S - F] bend;
  vector[S - F] knee;

  // beta is measured from a rough fit, whose residuals are e. With normal errors the N rows of
  // [X e] are replaced by the M - Q rows of its QR factor, and come after the Q rows of Z'[X e].
  int<lower=0> M;
  matrix[M, P] X;
  vector[M] e;
  int<lower=0> n_links;                   // sparse: Z for Student t, else Z'Z's last B columns
  vector[n_links] link;
  array[n_links] int link_column;
  array[(robust ? N : Q) + 1] int link_start;

  // A level's information times sigma^2: Z'Z in the integrated factor, else an approximation.
  array[G] int T;                         // kinds of level, each with its own information
  array[sum(T)] matrix[G > 0 ? max(K) : 0, G > 0 ? max(K) : 0] information;
  vector[sum(T)] count;                   // the levels of each kind
  array[G, G > 0 ? max(J) : 0] int kind;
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
  int<lower=0, upper=1> few_levels;       // whether their spread follows the first factor's Sigma
  vector[F] prior_precision;              // of normal approximations to their priors
  vector[F] prior_mean;
}
transformed data {
  int C = S - F;
  int n_mapped = n_free(priors[1:C]);
  vector[C] v_start;
  vector[C] v_width;
  for (s in 1:C) {
    if (knee[s] > 0 && shape_of(priors[s]) == 5) {
      v_start[s] = bend[s] / 2;
      v_width[s] = 1 + abs(bend[s]) / 2;
    } else if (knee[s] > 0) {
      real angle = asinh(exp(start_of(priors[s])) / knee[s]);
      v_start[s] = angle / bend[s] + log1m_exp(-angle / bend[s]);
      v_width[s] = width_of(priors[s]) * tanh(angle) / (bend[s] * inv_logit(v_start[s]));
    }
  }

  int Q1 = Q - B;
  int K1 = integrated ? K[1] : 0;
  int is_dense = !robust && n_links > 0.1 * Q * B;
  matrix[is_dense ? Q : 0, is_dense ? B : 0] links;
  if (is_dense) links = csr_to_dense_matrix(Q, B, link, link_column, link_start);

  matrix[F, P + B] moves;
  real log_basis = 0;
  if (F > 0) {
    moves = P - F + B > 0 ? append_col(response, basis) : basis;
    log_basis = log_determinant(basis);
  }
  for (s in (C + 1):S) log_basis -= log(width_of(priors[s]));  // log_prior adds it

  int W = few_levels ? F : 0;
  matrix[W, W] prior_pull;
  matrix[W, W] prior_part;
  matrix[W, W] data_part;
  matrix[W, M] along;                     // (X basis)'
  array[W] vector[M] each_along;
  if (W > 0) {
    prior_pull = diag_post_multiply(basis', prior_precision);
    prior_part = symmetrize_from_lower_tri(prior_pull * basis);
    along = (X[ : , (P - F + 1):P] * basis)';
    data_part = tcrossprod(along[ : , (Q + 1):M]);
    for (f in 1:F) each_along[f] = along[f]';
  }
}
parameters {
  vector[n_mapped + B + F] u;
}
transformed parameters {
  vector[S] theta;                        // in the order of `priors`
  vector[B] b;
  real lprior = log_basis;                // of u: theta and b, with the Jacobian
  real log_likelihood = 0;
  {
    int n = 0;
    for (s in 1:C) {
      real z = 0;
      if (shape_of(priors[s]) > 0) {
        n += 1;
        z = u[n];
      }
      if (knee[s] > 0 && shape_of(priors[s]) == 5) {
        real v = fma(v_width[s], z, v_start[s]);
        real inner = asinh(sinh(v) / knee[s]);
        z = asinh(knee[s] * inner);
        lprior += log(v_width[s] * cosh(v) / cosh(inner) / cosh(z));
      } else if (knee[s] > 0) {
        real v = fma(v_width[s], z, v_start[s]);
        real soft = log1p_exp(v);
        real angle = bend[s] * soft;
        z = (log(knee[s] * sinh(angle)) - start_of(priors[s])) / width_of(priors[s]);
        lprior += log(bend[s] * v_width[s] / width_of(priors[s]) / tanh(angle)) + v - soft;
      }
      theta[s] = place(z, priors[s]);
      lprior += log_prior(z, theta[s], priors[s]);
    }
    real sigma = theta[1];

    int sd_at = 1 + robust + K1;
    int partial_at = 1 + robust + sum(K);
    int kind_at = 0;
    int level_at = 0;
    int at = 0;
    for (g in 1:G) {
      if (g > integrated) {
        matrix[K[g], K[g]] root = covariance_root(theta, sd_at, partial_at, sigma, K[g], first[g]);
        matrix[K[g] * K[g], T[g]] L = level_cholesky(information, kind_at, T[g], root);
        matrix[J[g], K[g]] w = level_place(L, kind[g], J[g],
                                           level_whiten(L, kind[g], J[g], root, score, at),
                                           sigma, u, n_mapped + at);
        lprior += std_normal_lpdf(to_vector(w)) - level_log_det(L, K[g], count, kind_at);
        w += block(turn, level_at + 1, 1, J[g], R) * (block(plane, level_at + 1, 1, J[g], R)' * w);
        b[(at + 1):(at + J[g] * K[g])] = to_vector(w * (sigma * root'));
        sd_at += K[g];
        at += J[g] * K[g];
      }
      for (k in 1:K[g]) partial_at += k - first[g, k];
      kind_at += T[g];
      level_at += J[g];
    }

    vector[P] beta;
    for (p in 1:(P - F)) beta[p] = theta[S - P + p];
    if (F > 0) {
      vector[P + B] x;
      for (p in 1:(P - F)) x[p] = beta[p];
      for (i in 1:B) x[P - F + i] = b[i];
      real change = square(rough_sigma / sigma) - 1;
      for (f in 1:F) {
        real z = few_levels ? 0 : u[n_mapped + B + f];
        if (noise_share[f] > 0) {
          real spread = inv_sqrt(fma(change, noise_share[f], 1));
          z = spread * (z - change * spread * drift[f]);
          lprior += log(spread);
        }
        x[P - F + B + f] = z;
      }
      vector[F] moved = moves * x;
      for (f in 1:F) beta[P - F + f] = origin[f] + moved[f];
    }

    if (!prior_only) {
      vector[M] r = e - X * beta;
      if (robust) {
        if (B > 0) r -= csr_matrix_times_vector(N, B, link, link_column, link_start, b);
        log_likelihood = student_t_lpdf(r | theta[2], 0, sigma);
      } else {
        real squares = dot_self(tail(r, M - Q));
        if (B > 0) {
          vector[Q] linked;
          if (is_dense) {
            linked = links * b;
          } else {
            linked = csr_matrix_times_vector(Q, B, link, link_column, link_start, b);
          }
          squares += dot_product(b, tail(linked, B)) - 2 * dot_product(b, segment(r, Q1 + 1, B));
          for (i in 1:Q1) r[i] -= linked[i];
        }
        if (integrated) {
          // By Woodbury's identity, r' (I + Z Sigma Z' / sigma^2)^-1 r = r'r - white'white.
          matrix[K1, K1] root = covariance_root(theta, 1, 1 + sum(K), sigma, K1, first[1]);
          matrix[K1 * K1, T[1]] L = level_cholesky(information, 0, T[1], root);
          vector[Q1] white = level_whiten(L, kind[1], J[1], root, r, 0);
          squares -= dot_self(white);
          log_likelihood -= level_log_det(L, K1, count, 0);
          if (W > 0) {
            // The squares are quadratic in the step x, which is drawn from the normal they imply.
            matrix[Q1, F] whites;
            for (f in 1:F) whites[ : , f] = level_whiten(L, kind[1], J[1], root, each_along[f], 0);
            matrix[F, F] curve = data_part - crossprod(whites);
            vector[F] slope = along[ : , (Q + 1):M] * tail(r, M - Q) - whites' * white;
            if (B > 0) slope -= along[ : , (Q1 + 1):Q] * b;
            matrix[F, F] H = cholesky_decompose(curve / square(sigma) + prior_part);
            vector[F] pull = slope / square(sigma) + prior_pull * (prior_mean - tail(beta, F));
            vector[F] x = mdivide_right_tri_low((mdivide_left_tri_low(H, pull) + tail(u, F))', H)';
            lprior -= sum(log(diagonal(H)));
            squares += dot_product(x, curve * x) - 2 * dot_product(x, slope);
            beta[(P - F + 1):P] += basis * x;
          }
        }
        log_likelihood -= 0.5 * squares / square(sigma) + N * (log(sigma) + 0.5 * log(2 * pi()));
      }
    }
    for (f in 1:F) {
      theta[C + f] = beta[P - F + f];
      real z = (theta[C + f] - start_of(priors[C + f])) / width_of(priors[C + f]);
      lprior += log_prior(z, theta[C + f], priors[C + f]);
    }
  }
}
model {
  target += lprior + log_likelihood;
}
