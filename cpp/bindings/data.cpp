// NumPy and SciPy arrays as views.
#include <cstdint>
#include <optional>

#include "glue.hpp"

namespace smo::python {
namespace {

template <class Value>
using Strided = py::array_t<Value, 0>;
template <class Value>
using Contiguous = py::array_t<Value, py::array::c_style>;

template <class Value>
HeldMatrix dense(const Strided<Value>& array) {
    constexpr Index size = sizeof(Value);
    require(array.ndim() == 2, "expected a 2-D array");
    require(array.attr("flags").attr("aligned").template cast<bool>(), "expected an aligned array");
    const Index column_stride = array.shape(1) == 1 ? 1 : array.strides(1) / size;
    return {Dense<Value>{array.data(), array.shape(0), array.shape(1), array.strides(0) / size,
                         column_stride},
            py::make_tuple(array)};
}

/// Nothing, if some row's columns are repeated or out of order.
template <class Value, class Integer>
std::optional<HeldMatrix> csr(const Contiguous<Value>& values, const Contiguous<Integer>& indices,
                              const Contiguous<Integer>& starts, Index rows, Index columns) {
    require(rows >= 0 && starts.size() == rows + 1 &&
                starts.data()[rows] <= std::min(values.size(), indices.size()),
            "the sparse matrix is damaged: its arrays do not match its shape");
    const Csr<Value, Integer> view{values.data(), indices.data(), starts.data(), rows, columns};
    if (!view.is_ordered()) return std::nullopt;
    return HeldMatrix{view, py::make_tuple(values, indices, starts)};
}

}  // namespace

void bind_data(py::module_& module) {
    py::class_<HeldMatrix>(module, "Matrix")
        .def("require_finite",
             [](const HeldMatrix& self) {
                 const WithoutGil released;
                 for (Index i = 0; i < self.view.rows(); ++i) self.view.require_finite(i);
             })
        .def_static("dense", dense<double>)
        .def_static("dense", dense<float>)
        .def_static("csr", csr<double, Index>)
        .def_static("csr", csr<double, std::int32_t>)
        .def_static("csr", csr<float, Index>)
        .def_static("csr", csr<float, std::int32_t>);
}

}  // namespace smo::python
