// Group effects, for all J levels of a factor at once. A level's K effects are root * w with
// w ~ normal(0, I). Vectors over a factor's effects run through the levels first.

// The root of the covariance matrix, from SDs and canonical partial correlations. Effect k
// correlates with those from first[k] to k - 1, and takes one element of `partial` for each.
matrix covariance_root(vector sds, vector partial, data array[] int first) {
  int K = rows(sds);
  matrix[K, K] root = rep_matrix(0, K, K);
  int n = 0;
  for (k in 1:K) {
    real rest = sds[k];
    for (c in first[k]:(k - 1)) {
      n += 1;
      root[k, c] = rest * partial[n];
      rest *= sqrt(1 - square(partial[n]));
    }
    root[k, k] = rest;
  }
  return root;
}

// Each level's Cholesky factor L of I + root' A root, the precision of w given data with
// information A. Element (a, b) of level j's A is information[(a - 1) * J + j, b].
array[,] vector level_cholesky(data matrix information, matrix root) {
  int K = rows(root);
  int J = rows(information) %/% K;
  array[K, K] vector[J] L;
  matrix[J * K, K] half = information * root;
  for (c in 1:K) {
    matrix[J, K] product = to_matrix(col(half, c), J, K) * root;
    for (k in c:K) {
      vector[J] rest = col(product, k);
      for (before in 1:(c - 1)) rest -= L[k, before] .* L[c, before];
      if (k == c) {
        L[c, c] = sqrt(1 + rest);
      } else {
        L[k, c] = rest ./ L[c, c];
      }
    }
  }
  return L;
}

// The sum over levels of log det L, where each level stands for `count` alike.
real level_log_det(array[,] vector L, data vector count) {
  real total = 0;
  for (k in 1:size(L)) total += dot_product(count, log(L[k, k]));
  return total;
}

// Each level's L^-1 root' score, a level to a row.
matrix level_whiten(array[,] vector L, matrix root, vector score) {
  int K = rows(root);
  int J = rows(score) %/% K;
  matrix[J, K] x = to_matrix(score, J, K) * root;
  for (k in 1:K) {
    vector[J] rest = col(x, k);
    for (before in 1:(k - 1)) rest -= L[k, before] .* col(x, before);
    x[ : , k] = rest ./ L[k, k];
  }
  return x;
}

// Each level's L'^-1 x.
matrix level_unwhiten(array[,] vector L, matrix x) {
  int K = cols(x);
  matrix[rows(x), K] w = x;
  for (back in 1:K) {
    int k = K + 1 - back;
    vector[rows(x)] rest = col(w, k);
    for (after in (k + 1):K) rest -= L[after, k] .* col(w, after);
    w[ : , k] = rest ./ L[k, k];
  }
  return w;
}
