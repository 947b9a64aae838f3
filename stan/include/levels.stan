// The effects of a grouping factor. Each of its J levels has K effects root * w, with
// w ~ normal(0, I). Vectors over a factor's effects run through the levels first. The matrices
// are so small that scalar loops are several times quicker than Stan's linear algebra.

// The root of the covariance matrix over sigma^2. Its SDs follow theta[sd_at], and its partial
// correlations theta[partial_at]. Effect k correlates with those from first[k] to k - 1.
matrix covariance_root(vector theta, int sd_at, int partial_at, real sigma, int K,
                       data array[] int first) {
  matrix[K, K] root;
  int n = partial_at;
  for (k in 1:K) {
    real rest = theta[sd_at + k] / sigma;
    for (c in 1:K) {
      if (c < first[k] || c > k) {
        root[k, c] = 0;
      } else if (c == k) {
        root[k, c] = rest;
      } else {
        n += 1;
        root[k, c] = rest * theta[n];
        rest *= sqrt(1 - square(theta[n]));
      }
    }
  }
  return root;
}

// For each of T kinds of level, with information A, the Cholesky factor of I + root' A root:
// the precision of w given the data. L[(k - 1) * K + c, t] is element (k, c) for kind t.
matrix level_cholesky(data array[] matrix A, int at, int T, matrix root) {
  int K = rows(root);
  matrix[K * K, T] L;
  vector[K] half;
  for (t in 1:T) {
    for (c in 1:K) {
      for (a in c:K) {
        half[a] = A[at + t, a, c] * root[c, c];
        for (b in (c + 1):K) half[a] = fma(A[at + t, a, b], root[b, c], half[a]);
      }
      for (k in c:K) {
        real rest = root[k, k] * half[k];
        for (a in (k + 1):K) rest = fma(root[a, k], half[a], rest);
        for (b in 1:(c - 1)) rest -= L[(k - 1) * K + b, t] * L[(c - 1) * K + b, t];
        L[(k - 1) * K + c, t] = k == c ? sqrt(1 + rest) : rest / L[(c - 1) * K + c, t];
      }
    }
  }
  return L;
}

// The sum of log det L over the levels, of which count[at + t] are of kind t.
real level_log_det(matrix L, int K, data vector count, int at) {
  real total = 0;
  for (t in 1:cols(L)) {
    real product = L[1, t];
    for (k in 2:K) product *= L[(k - 1) * K + k, t];
    total = fma(count[at + t], log(product), total);
  }
  return total;
}

// Each level's L^-1 root' s, for the scores s that follow score[at].
vector level_whiten(matrix L, data array[] int kind, int J, matrix root, vector score, int at) {
  int K = rows(root);
  vector[J * K] x;
  for (j in 1:J) {
    for (k in 1:K) {
      real rest = root[k, k] * score[at + (k - 1) * J + j];
      for (a in (k + 1):K) rest = fma(root[a, k], score[at + (a - 1) * J + j], rest);
      for (b in 1:(k - 1)) rest -= L[(k - 1) * K + b, kind[j]] * x[(b - 1) * J + j];
      x[(k - 1) * J + j] = rest / L[(k - 1) * K + k, kind[j]];
    }
  }
  return x;
}

// Each level's w = L'^-1 (x / sigma + z), a level to a row, for the z that follow u[at].
matrix level_place(matrix L, data array[] int kind, int J, vector x, real sigma, vector u, int at) {
  int K = rows(x) %/% J;
  real inverse = inv(sigma);
  matrix[J, K] w;
  for (j in 1:J) {
    for (back in 1:K) {
      int k = K + 1 - back;
      real rest = fma(x[(k - 1) * J + j], inverse, u[at + (k - 1) * J + j]);
      for (a in (k + 1):K) rest -= L[(a - 1) * K + k, kind[j]] * w[j, a];
      w[j, k] = rest / L[(k - 1) * K + k, kind[j]];
    }
  }
  return w;
}
