#include "glue.hpp"
#include "smo/simd/dispatch.hpp"

/// threadpoolctl tells this library from others of the same file name by this symbol.
extern "C" PYBIND11_EXPORT void smo_engine() {}

PYBIND11_MODULE(_core, module) {
    using namespace smo;
    namespace py = pybind11;
    module.doc() = "The compiled engine. Private: use the smo package.";

    py::class_<python::Runner>(module, "Runner").def(py::init<int, py::object>());
    module.def("available_threads", available_threads);
    module.def("instruction_set", [] { return simd::instruction_set().name; });
    module.def("supported_instruction_sets", [] {
        py::list names;
        for (const auto& set : simd::supported_instruction_sets()) names.append(set.name);
        return names;
    });

    python::bind_data(module);
    python::bind_kernel(module);
    python::bind_device(module);
    python::bind_model(module);
    python::bind_train(module);
    python::bind_files(module);
}
