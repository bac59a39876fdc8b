// Writes a model in LIBSVM's format. Every number reads back to the bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "smo/data/matrix.hpp"
#include "smo/files/libsvm_format.hpp"
#include "smo/files/text.hpp"

namespace smo::libsvm {

namespace detail {

inline void require_writable(const Description& model) {
    require(!model.kernel || model.kernel->kind <= Kernel::Kind::sigmoid,
            "its kernel is not one of LIBSVM's");
    require(model.expansion.columns() == 1, "it has several targets, quantiles or tags");
    if (!is_classifier(model.expansion.formulation)) return;
    const auto is_whole = [](double label) {
        return label == std::floor(label) && label >= -greatest_whole - 1 &&
               label <= greatest_whole;
    };
    require(std::ranges::all_of(model.labels, is_whole), "its labels are not 32-bit whole numbers");
    require(
        std::ssize(std::set(model.labels.begin(), model.labels.end())) == model.expansion.classes(),
        "it has one class");
}

inline std::string header_of(const Description& model) {
    const Expansion& expansion = model.expansion;
    std::string out = "svm_type ";
    out += svm_types[static_cast<Index>(expansion.formulation)];
    out += "\nkernel_type ";
    out += kernel_type(model);
    const auto line = [&](std::string_view key, const auto& items, const auto& number_of) {
        out.append("\n").append(key);
        for (const auto& item : items) text::append(out += ' ', number_of(item));
    };
    const auto single = [&](std::string_view key, auto number) {
        text::append(out.append("\n").append(key).append(" "), number);
    };
    if (model.kernel) for_each_parameter(*model.kernel, single);
    single("nr_class", std::max<Index>(2, expansion.classes()));
    single("total_sv", expansion.size());
    line("rho", expansion.intercepts, [](double intercept) { return -intercept; });
    if (is_classifier(expansion.formulation)) {
        line("label", model.labels, [](double label) { return static_cast<int>(label); });
        if (!expansion.sigmoids.empty()) {
            line("probA", expansion.sigmoids, [](Sigmoid sigmoid) { return sigmoid.slope; });
            line("probB", expansion.sigmoids, [](Sigmoid sigmoid) { return sigmoid.offset; });
        }
        line("nr_sv", expansion.class_sizes, [](Index size) { return size; });
    }
    return out + "\nSV\n";
}

}  // namespace detail

/// Column 0 of `vectors` gets the index `first_index`. A precomputed kernel has no use for them.
inline std::string format(const Description& model, const Matrix& vectors, Index first_index) {
    const Expansion& expansion = model.expansion;
    detail::require_writable(model);
    if (model.kernel) expansion.require_support(vectors.rows());
    const bool is_dense = vectors.dense<double>() != nullptr || vectors.dense<float>() != nullptr;

    std::string out = detail::header_of(model);
    const auto entry = [&](Index index, auto value) {
        require(index <= greatest_whole, "it has columns beyond 2^31");
        text::append(out += ' ', index);
        text::append(out += ':', value);
    };
    for (Index s = 0; s < expansion.size(); ++s) {
        for (Index r = 0; r < expansion.rows(); ++r) {
            if (r > 0) out += ' ';
            text::append(out, expansion.coefficients[r * expansion.size() + s]);
        }
        if (model.kernel) {
            vectors.for_each_entry(s, [&](Index column, double value) {
                if (value != 0 || !is_dense) entry(column + first_index, value);
            });
        } else {
            entry(0, expansion.support[s] + 1);
        }
        out += '\n';
    }
    return out;
}

}  // namespace smo::libsvm
