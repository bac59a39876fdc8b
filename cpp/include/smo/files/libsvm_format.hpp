// LIBSVM's model files: lines of a key and its values, the line "SV", and then a line for each
// support vector, of its coefficients and its entries as index:value. Layout and signs are those
// of Expansion, but for rho = -intercept.
//
// The reader's and the writer's messages speak of the file or the model as "it", for the caller to
// name.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "smo/kernel/kernel.hpp"
#include "smo/model/expansion.hpp"

namespace smo::libsvm {

/// In the order of Formulation.
inline constexpr std::array<std::string_view, 5> svm_types = {"c_svc", "nu_svc", "one_class",
                                                              "epsilon_svr", "nu_svr"};
/// In the order of Kernel::Kind, but for the last.
inline constexpr std::array<std::string_view, 5> kernel_types = {"linear", "polynomial", "rbf",
                                                                 "sigmoid", "precomputed"};
static_assert(static_cast<int>(Kernel::Kind::sigmoid) == 3 &&
              static_cast<int>(Formulation::nu_svr) == 4);

inline constexpr Index greatest_whole = std::numeric_limits<int>::max();

/// Calls visit(key, member) for each parameter that the kernel has.
template <class SomeKernel, class Visit>
void for_each_parameter(SomeKernel& kernel, const Visit& visit) {
    using Kind = Kernel::Kind;
    if (kernel.kind == Kind::polynomial) visit("degree", kernel.degree);
    if (kernel.kind != Kind::linear) visit("gamma", kernel.gamma);
    if (kernel.kind == Kind::polynomial || kernel.kind == Kind::sigmoid)
        visit("coef0", kernel.coef0);
}

/// All that a file says but for the entries of its support vectors.
struct Description {
    /// For a precomputed kernel `support` has the file's serial numbers less 1. A lone class wins
    /// against an empty one.
    Expansion expansion;
    std::optional<Kernel> kernel;  ///< None if it is precomputed.
    std::vector<double> labels;    ///< In the file's order, which settles tied votes.
};

inline std::string_view kernel_type(const Description& model) {
    return model.kernel ? kernel_types.at(static_cast<Index>(model.kernel->kind)) : "precomputed";
}

struct Contents : Description {
    /// Compressed sparse rows, with the file's indices. None for a precomputed kernel.
    std::vector<double> values;
    std::vector<Index> indices;
    std::vector<Index> starts = {0};
};

}  // namespace smo::libsvm
