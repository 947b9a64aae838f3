// Exports the C interface that the `bridgestan` 2.9 Python package calls, over the same model
// object that CmdStan's executable is linked with, and two loops over draws.

#include <stan/model/model_header.hpp>

#include <boost/algorithm/string/join.hpp>
#include <stan/io/json/json_data.hpp>
#include <stan/math/rev/functor/finite_diff_hessian_auto.hpp>
#include <stan/math/rev/functor/finite_diff_hessian_times_vector_auto.hpp>
#include <stan/services/util/initialize.hpp>
#include <stan/version.hpp>

#include <atomic>
#include <cstring>

// Defined by the C++ that stanc writes.
stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

using Eigen::VectorXd;
using bs_rng = stan::rng_t;
using Printer = void (*)(const char*, size_t);

struct bs_model {
  std::unique_ptr<stan::model::model_base> stan;
  std::string name, info, unconstrained_names;
  std::string names[2][2];  // by [transformed parameters][generated quantities]
  int sizes[2][2];
  int dimension;
};

namespace {

std::atomic<Printer> printer{nullptr};

// Stan makes an autodiff tape only for TBB's own threads, and Python may call from any.
void prepare_thread() { thread_local stan::math::ChainableStack tape; }

// Runs `body` with a stream for Stan's print(), and turns an exception into a status and message.
template <typename Body>
int guarded(char** error, Body body) {
  std::ostringstream printed;
  int status = 0;
  try {
    prepare_thread();
    body(&printed);
  } catch (const std::exception& failure) {
    if (error) *error = strdup(failure.what());
    status = -1;
  }
  if (const std::string text = printed.str(); !text.empty()) {
    if (Printer print = printer) print(text.data(), text.size());
    else std::cout << text << std::flush;
  }
  return status;
}

stan::json::json_data parse(const char* json) {
  std::istringstream text(json && *json ? json : "{}");
  return stan::json::json_data(text);
}

VectorXd point(const bs_model* model, const double* values) {
  return VectorXd::Map(values, model->dimension);
}

template <typename Values>
void copy_out(const Values& values, double* out) {
  std::copy_n(values.data(), values.size(), out);
}

auto density(const bs_model* model, bool propto, bool jacobian, std::ostream* printed) {
  return [=](auto x) {
    const auto& stan = *model->stan;
    if (propto)
      return jacobian ? stan.log_prob_propto_jacobian(x, printed) : stan.log_prob_propto(x, printed);
    return jacobian ? stan.log_prob_jacobian(x, printed) : stan.log_prob(x, printed);
  };
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int bs_major_version = 2, bs_minor_version = 9, bs_patch_version = 0;

bs_model* bs_model_construct(const char* json, unsigned int seed, char** error) {
  auto model = std::make_unique<bs_model>();
  const int status = guarded(error, [&](std::ostream* printed) {
    auto data = parse(json);
    model->stan.reset(&new_model(data, seed, printed));
    model->name = model->stan->model_name();
    model->info = "Stan version: " + stan::MAJOR_VERSION + "." + stan::MINOR_VERSION + "." +
                  stan::PATCH_VERSION + "\nSTAN_THREADS=true\n" +
                  boost::join(model->stan->model_compile_info(), "\n");
    std::vector<std::string> names;
    model->stan->unconstrained_param_names(names, false, false);
    model->unconstrained_names = boost::join(names, ",");
    model->dimension = names.size();
    for (bool transformed : {false, true})
      for (bool generated : {false, true}) {
        names.clear();
        model->stan->constrained_param_names(names, transformed, generated);
        model->names[transformed][generated] = boost::join(names, ",");
        model->sizes[transformed][generated] = names.size();
      }
  });
  return status == 0 ? model.release() : nullptr;
}

void bs_model_destruct(bs_model* model) { delete model; }
void bs_free_error_msg(char* error) { free(error); }
bs_rng* bs_rng_construct(unsigned int seed, char**) {
  return new (std::nothrow) bs_rng(stan::services::util::create_rng(seed, 0));
}
void bs_rng_destruct(bs_rng* rng) { delete rng; }
int bs_set_print_callback(Printer callback, char**) {
  printer = callback;
  return 0;
}

const char* bs_name(const bs_model* model) { return model->name.c_str(); }
const char* bs_model_info(const bs_model* model) { return model->info.c_str(); }
const char* bs_param_names(const bs_model* model, bool transformed, bool generated) {
  return model->names[transformed][generated].c_str();
}
const char* bs_param_unc_names(const bs_model* model) { return model->unconstrained_names.c_str(); }
int bs_param_num(const bs_model* model, bool transformed, bool generated) {
  return model->sizes[transformed][generated];
}
int bs_param_unc_num(const bs_model* model) { return model->dimension; }

int bs_param_constrain(const bs_model* model, bool transformed, bool generated, const double* x,
                       double* out, bs_rng* rng, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    if (generated && !rng) throw std::invalid_argument("generated quantities need an rng");
    bs_rng unused;
    VectorXd free = point(model, x), values;
    model->stan->write_array(rng ? *rng : unused, free, values, transformed, generated, printed);
    copy_out(values, out);
  });
}

int bs_param_unconstrain(const bs_model* model, const double* values, double* out, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    VectorXd free;
    model->stan->unconstrain_array(VectorXd::Map(values, model->sizes[0][0]), free, printed);
    copy_out(free, out);
  });
}

int bs_param_unconstrain_json(const bs_model* model, const char* json, double* out, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    VectorXd free;
    model->stan->transform_inits(parse(json), free, printed);
    copy_out(free, out);
  });
}

int bs_param_initialize(const bs_model* model, const char* json, bs_rng* rng, double radius,
                        int tries, bool jacobian, double* out, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    auto given = parse(json);
    for (int attempt = 0; attempt < tries; ++attempt) {
      try {
        stan::io::random_var_context random(*model->stan, *rng, radius, radius == 0);
        VectorXd free, slope;
        model->stan->transform_inits(stan::io::chained_var_context(given, random), free, printed);
        double height;
        stan::math::gradient(density(model, true, jacobian, printed), free, height, slope);
        if (std::isfinite(height) && slope.allFinite()) return copy_out(free, out);
      } catch (const std::domain_error&) {  // Stan's way to reject a point
      }
    }
    throw std::domain_error("no starting point with a finite log density and gradient was found");
  });
}

int bs_log_density(const bs_model* model, bool propto, bool jacobian, const double* x, double* out,
                   char** error) {
  return guarded(error, [&](std::ostream* printed) {
    const auto log_density = density(model, propto, jacobian, printed);
    if (propto) {  // in doubles every term is a constant, and would be dropped
      stan::math::nested_rev_autodiff scope;
      *out = log_density(stan::math::to_var(point(model, x))).val();
    } else {
      *out = log_density(point(model, x));
    }
  });
}

int bs_log_density_gradient(const bs_model* model, bool propto, bool jacobian, const double* x,
                            double* out, double* gradient, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    VectorXd slope;
    stan::math::gradient(density(model, propto, jacobian, printed), point(model, x), *out, slope);
    copy_out(slope, gradient);
  });
}

// Second derivatives are finite differences of exact gradients.
int bs_log_density_hessian(const bs_model* model, bool propto, bool jacobian, const double* x,
                           double* out, double* gradient, double* hessian, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    VectorXd slope;
    Eigen::MatrixXd curvature;
    stan::math::internal::finite_diff_hessian_auto(density(model, propto, jacobian, printed),
                                                   point(model, x), *out, slope, curvature);
    copy_out(slope, gradient);
    copy_out(curvature, hessian);
  });
}

int bs_log_density_hessian_vector_product(const bs_model* model, bool propto, bool jacobian,
                                          const double* x, const double* vector, double* out,
                                          double* product, char** error) {
  return guarded(error, [&](std::ostream* printed) {
    VectorXd result;
    stan::math::internal::finite_diff_hessian_times_vector_auto(
        density(model, propto, jacobian, printed), point(model, x), point(model, vector), *out,
        result);
    copy_out(result, product);
  });
}

// The log density, constants and Jacobian included, of each of n rows: -inf where there is none.
void sfa_log_density_many(const bs_model* model, size_t n, const double* rows, double* out) {
  prepare_thread();
  VectorXd free(model->dimension);
  for (size_t i = 0; i < n; ++i) {
    free = VectorXd::Map(rows + i * model->dimension, model->dimension);
    try {
      out[i] = model->stan->log_prob_jacobian(free, nullptr);
    } catch (const std::exception&) {
      out[i] = NAN;
    }
    if (std::isnan(out[i])) out[i] = -INFINITY;
  }
}

// The parameters and transformed parameters of each of n rows: NaN where Stan rejects the row.
void sfa_constrain_many(const bs_model* model, size_t n, const double* rows, double* out) {
  prepare_thread();
  const size_t width = model->sizes[1][0];
  bs_rng unused;
  VectorXd free(model->dimension), values;
  for (size_t i = 0; i < n; ++i) {
    free = VectorXd::Map(rows + i * model->dimension, model->dimension);
    try {
      model->stan->write_array(unused, free, values, true, false, nullptr);
      copy_out(values, out + i * width);
    } catch (const std::exception&) {
      std::fill_n(out + i * width, width, NAN);
    }
  }
}

}  // extern "C"
#pragma GCC visibility pop
