// Kernels: built in, precomputed, or a Python function.
#include <algorithm>

#include "glue.hpp"
#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/gamma.hpp"
#include "smo/kernel/kernel_matrix.hpp"

namespace smo::python {
namespace {

/// over(columns) returns a function from row numbers to a block of kernel values.
KernelFunction of_blocks(py::object over) {
    // A call into Python costs microseconds, and a value from NumPy a few nanoseconds.
    constexpr Cost value_cost = 600;
    constexpr Index batch = 16;
    const auto bind_columns =
        [over = share(std::move(over))](Indices columns) -> KernelFunction::Rows {
        const WithGil outer_gil;
        return [block_of = share(call(*over, array_of(columns))), width = std::ssize(columns)](
                   Indices rows, double* const* out) {
            const WithGil gil;
            const auto block = call(*block_of, array_of(rows)).cast<Array<double>>();
            require(block.size() == std::ssize(rows) * width,
                    "the kernel gave a block of the wrong size");
            for (Index r = 0; r < std::ssize(rows); ++r)
                std::copy_n(block.data() + r * width, width, out[r]);
        };
    };
    return {.over = bind_columns, .value_cost = value_cost, .batch = batch, .concurrent = false};
}

KernelFunction precomputed(const HeldMatrix& values) {
    if (const auto* floats = values.view.dense<float>())
        return KernelFunction::precomputed(*floats);
    require(values.view.dense<double>() != nullptr, "a precomputed kernel must be dense");
    return KernelFunction::precomputed(*values.view.dense<double>());
}

KernelFunction precomputed_part(const HeldMatrix& values, const Array<Index>& rows,
                                const Array<Index>& columns) {
    if (const auto* floats = values.view.dense<float>())
        return KernelFunction::precomputed(*floats, vector_of(rows), vector_of(columns));
    require(values.view.dense<double>() != nullptr, "a precomputed kernel must be dense");
    return KernelFunction::precomputed(*values.view.dense<double>(), vector_of(rows),
                                       vector_of(columns));
}

/// Of the rising `columns`, or of all if there are none.
double variance_of(const HeldMatrix& data, const std::vector<Index>& columns,
                   const Array<double>& weights, const Runner& run) {
    return run([&](ThreadPool& pool) {
        if (columns.empty()) return entry_variance(data.view, span_of(weights), pool);
        const Table chosen(data.view, index_range(0, data.view.rows()), columns);
        return entry_variance(chosen.view(), span_of(weights), pool);
    });
}

}  // namespace

void bind_kernel(py::module_& module) {
    using Kind = Kernel::Kind;
    py::enum_<Kind>(module, "KernelKind")
        .value("linear", Kind::linear)
        .value("polynomial", Kind::polynomial)
        .value("rbf", Kind::rbf)
        .value("sigmoid", Kind::sigmoid)
        .value("laplacian", Kind::laplacian)
        .value("chi_squared", Kind::chi_squared)
        .value("intersection", Kind::intersection)
        .value("sum", Kind::sum)
        .value("product", Kind::product);

    py::class_<Kernel>(module, "Kernel")
        .def(py::init<Kind, double, double, int, std::vector<Kernel>, double, std::vector<Index>>(),
             py::arg("kind"), py::kw_only(), py::arg("gamma") = 1.0, py::arg("coef0") = 0.0,
             py::arg("degree") = 3, py::arg("parts") = py::list(), py::arg("scale") = 1.0,
             py::arg("columns") = py::list());

    py::class_<KernelFunction>(module, "KernelFunction")
        .def_static("of_blocks", of_blocks)
        .def_static("precomputed", precomputed, py::keep_alive<0, 1>())
        .def_static("precomputed", precomputed_part, py::keep_alive<0, 1>());

    module.def("scale_gamma", py::overload_cast<Kind, Index, double>(scale_gamma));
    module.def("entry_variance", variance_of);
    module.def("kernel_matrix", [](const Kernel& kernel, const HeldMatrix& a, const HeldMatrix& b,
                                   const Runner& run) {
        return run.array<double>({a.view.rows(), b.view.rows()},
                                 [&](double* out, ThreadPool& pool) {
                                     kernel_matrix(kernel, a.view, b.view, out, pool);
                                 });
    });
}

}  // namespace smo::python
