// The engine without Python, for engine.py: its tile alone, and its C++ entry points.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "smo/smo.hpp"

using smo::Index;

/// Rows in CSR form, or dense ones if there are no indices; and their kernel.
struct Input {
    const double* values;
    const std::int32_t* indices;
    const std::int32_t* starts;
    Index rows;
    Index columns;
    Index degree;  ///< Of a polynomial kernel; 0 for RBF.
    double gamma;
    double coef0;

    [[nodiscard]] smo::Matrix matrix() const {
        if (indices == nullptr) return smo::Dense<double>{values, rows, columns};
        return smo::Csr<double, std::int32_t>{values, indices, starts, rows, columns};
    }
    [[nodiscard]] smo::Kernel kernel() const {
        return degree == 0 ? smo::Kernel::rbf(gamma)
                           : smo::Kernel::polynomial(gamma, static_cast<int>(degree), coef0);
    }
};

namespace {

template <class Action>
double least_seconds(const Action& action) {
    using Clock = std::chrono::steady_clock;
    double least = smo::infinity;
    for (double total = 0; total < 0.5;) {
        const auto start = Clock::now();
        action();
        const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
        least = std::min(least, seconds);
        total += seconds;
    }
    return least;
}

}  // namespace

/// One float32 accumulate for each problem, on all threads. Problem p has the support vectors from
/// lists[starts[2p]] on, and the samples from lists[starts[2p + 1]] on.
extern "C" double tile_seconds(const Input* input, const Index* lists, const Index* starts,
                               Index problems) {
    smo::ThreadPool pool;
    const auto gram = smo::make_gram(input->matrix(), input->kernel(), smo::Origin::fixed, pool);
    const auto list = [&](Index k) {
        return smo::Indices(lists + starts[k], lists + starts[k + 1]);
    };
    return least_seconds([&] {
        pool.run(problems, smo::infinity, [&](Index p) {
            const std::vector<double> steps(list(2 * p).size(), 1.0);
            std::vector<double> errors(list(2 * p + 1).size());
            gram->accumulate(list(2 * p), steps, list(2 * p + 1), errors, smo::Precision::float32,
                             pool);
        });
    });
}

/// Of smo::train for C-SVC, and of Model::predict on the same rows.
extern "C" void call_seconds(const Input* input, const double* labels, double c, double* seconds) {
    const auto train = [&] {
        return smo::train(input->matrix(), std::span(labels, input->rows), input->kernel(),
                          {.c = c});
    };
    const smo::Model model = train().model;
    seconds[0] = least_seconds(train);
    seconds[1] = least_seconds([&] { return model.predict(input->matrix()); });
}
