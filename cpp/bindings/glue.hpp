// What the binding files share: arrays both ways, and calls that run without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <utility>
#include <vector>

#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"

namespace smo::python {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
    return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> vector_of(const Array<T>& array) {
    return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> array_of(std::span<const T> values) {
    return Array<T>(std::ssize(values), values.data());
}

inline Array<double> table_of(std::span<const double> values, Index width) {
    return Array<double>(std::vector<Index>{std::ssize(values) / width, width}, values.data());
}

/// A view together with the arrays that it borrows.
struct HeldMatrix {
    Matrix view;
    py::tuple arrays;
};

/// The threads and the observer for one call.
struct Runner {
    int threads;
    py::object observe;  ///< None, or observe(solved, problems, gap).

    /// Running any Python function also runs pending signal handlers, which is how Ctrl-C gets in.
    [[nodiscard]] Observer observer() const {
        if (observe.is_none()) return {};
        return [this](const Progress& progress) {
            const py::gil_scoped_acquire gil;
            observe(progress.solved, progress.problems, progress.gap);
        };
    }

    /// work(pool), without the GIL.
    template <class Work>
    [[nodiscard]] auto operator()(const Work& work) const {
        Observer watcher = observer();
        const py::gil_scoped_release released;
        ThreadPool pool(threads, std::move(watcher));
        return work(pool);
    }

    /// A new array of that shape, which fill(data, pool) writes without the GIL.
    template <class T, class Fill>
    [[nodiscard]] Array<T> array(const std::vector<Index>& shape, const Fill& fill) const {
        Array<T> result(shape);
        T* data = result.mutable_data();
        (*this)([&](ThreadPool& pool) { fill(data, pool); });
        return result;
    }
};

void bind_data(py::module_& module);
void bind_kernel(py::module_& module);
void bind_model(py::module_& module);
void bind_train(py::module_& module);

}  // namespace smo::python
