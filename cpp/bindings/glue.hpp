// What the binding files share: arrays both ways, and calls that run without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <memory>
#include <span>
#include <thread>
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

/// Runs take(), which takes the GIL. Up to Python 3.13, a daemon thread that tries this while the
/// interpreter exits is unwound by force, which aborts the process at the first destructor on its
/// stack. So such a thread sleeps here until the process ends, as it does in later Pythons.
template <class Take>
auto or_sleep_at_exit(const Take& take) {
    struct Sleeper {
        bool is_armed = true;
        // NOLINTNEXTLINE(bugprone-infinite-loop)
        ~Sleeper() {
            while (is_armed) std::this_thread::sleep_for(std::chrono::hours(1));
        }
    } sleeper;
    const auto result = take();
    sleeper.is_armed = false;
    return result;
}

/// Lets go of the GIL while it lives.
class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() {
        or_sleep_at_exit([&] {
            PyEval_RestoreThread(thread_);
            return true;
        });
    }

private:
    PyThreadState* thread_ = PyEval_SaveThread();
};

/// Holds the GIL while it lives.
class WithGil {
public:
    WithGil() = default;
    WithGil(const WithGil&) = delete;
    WithGil& operator=(const WithGil&) = delete;
    ~WithGil() { PyGILState_Release(before_); }

private:
    PyGILState_STATE before_ = or_sleep_at_exit(PyGILState_Ensure);
};

/// A reference that may be copied and dropped without the GIL.
inline std::shared_ptr<py::object> share(py::object object) {
    return {new py::object(std::move(object)), [](const py::object* held) {
                const WithGil gil;
                delete held;
            }};
}

/// function(arguments...) of Python's, which may hand the GIL to another thread and take it again.
template <class... Arguments>
py::object call(const py::object& function, const Arguments&... arguments) {
    const py::tuple packed = py::make_tuple(arguments...);
    PyObject* result =
        or_sleep_at_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
    if (result == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
}

/// The threads and the observer for one call.
struct Runner {
    int threads;
    py::object observe;  ///< None, or observe(solved, problems, gap).

    /// Running any Python function also runs pending signal handlers, which is how Ctrl-C gets in.
    [[nodiscard]] Observer observer() const {
        if (observe.is_none()) return {};
        return [this](const Progress& progress) {
            const WithGil gil;
            call(observe, progress.solved, progress.problems, progress.gap);
        };
    }

    /// work(pool), without the GIL.
    template <class Work>
    [[nodiscard]] auto operator()(const Work& work) const {
        Observer watcher = observer();
        const WithoutGil released;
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
void bind_device(py::module_& module);
void bind_files(py::module_& module);
void bind_kernel(py::module_& module);
void bind_model(py::module_& module);
void bind_train(py::module_& module);

}  // namespace smo::python
