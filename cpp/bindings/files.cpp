// LIBSVM's model format, as bytes.
#include <optional>
#include <string>
#include <string_view>

#include "glue.hpp"
#include "smo/files/libsvm_reader.hpp"
#include "smo/files/libsvm_writer.hpp"

namespace smo::python {
namespace {

template <class Work>
auto without_gil(const Work& work) {
    const WithoutGil released;
    return work();
}

/// The expansion, the kernel's type and parameters, the labels, and the arrays of a CSR matrix.
py::tuple parse_libsvm(const py::bytes& bytes) {
    const std::string_view text = bytes;
    libsvm::Contents file = without_gil([&] { return libsvm::parse(text); });
    py::dict parameters;
    if (file.kernel) {
        libsvm::for_each_parameter(*file.kernel,
                                   [&](const char* key, auto value) { parameters[key] = value; });
    }
    return py::make_tuple(
        std::move(file.expansion), libsvm::kernel_type(file), parameters,
        array_of<double>(file.labels),
        py::make_tuple(array_of<double>(file.values), array_of<Index>(file.indices),
                       array_of<Index>(file.starts)));
}

py::bytes format_libsvm(const Expansion& expansion, const std::optional<Kernel>& kernel,
                        const Array<double>& labels, const HeldMatrix& vectors, Index first_index) {
    const libsvm::Description model{expansion, kernel, vector_of(labels)};
    return without_gil([&] { return libsvm::format(model, vectors.view, first_index); });
}

}  // namespace

void bind_files(py::module_& module) {
    module.def("parse_libsvm", parse_libsvm);
    module.def("format_libsvm", format_libsvm);
}

}  // namespace smo::python
