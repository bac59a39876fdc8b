// Training.
#include "smo/train/train.hpp"

#include "glue.hpp"

namespace smo::python {
namespace {

/// fit(parameters, targets), once the parameters have been given what they borrow.
template <class Train>
Fit train_with(Parameters parameters, const Array<double>& sample_weights,
               const Array<double>& class_weights, const Expansion* warm_start, const Runner& run,
               const Train& train) {
    parameters.sample_weights = span_of(sample_weights);
    parameters.class_weights = span_of(class_weights);
    parameters.warm_start = warm_start;
    parameters.threads = run.threads;
    parameters.observer = run.observer();
    const py::gil_scoped_release released;
    return train(parameters);
}

Fit fit_rows(const HeldMatrix& data, const Kernel& kernel, const Array<double>& targets,
             const Parameters& parameters, const Array<double>& sample_weights,
             const Array<double>& class_weights, const Expansion* warm_start, const Runner& run) {
    return train_with(
        parameters, sample_weights, class_weights, warm_start, run,
        [&](const Parameters& all) { return fit(data.view, span_of(targets), kernel, all); });
}

Fit fit_function(Index count, const KernelFunction& kernel, const Array<double>& targets,
                 const Parameters& parameters, const Array<double>& sample_weights,
                 const Array<double>& class_weights, const Expansion* warm_start,
                 const Runner& run) {
    return train_with(
        parameters, sample_weights, class_weights, warm_start, run,
        [&](const Parameters& all) { return fit(count, span_of(targets), kernel, all); });
}

}  // namespace

void bind_train(py::module_& module) {
    py::enum_<Solver>(module, "Solver").value("block", Solver::block).value("platt", Solver::platt);

    py::enum_<Status>(module, "Status")
        .value("converged", Status::converged)
        .value("precision_limit", Status::precision_limit)
        .value("step_limit", Status::step_limit)
        .value("time_limit", Status::time_limit);

    py::class_<Parameters>(module, "Parameters")
        .def(py::init<>())
        .def_readwrite("formulation", &Parameters::formulation)
        .def_readwrite("c", &Parameters::c)
        .def_readwrite("nu", &Parameters::nu)
        .def_readwrite("epsilon", &Parameters::epsilon)
        .def_readwrite("probability", &Parameters::probability)
        .def_readwrite("seed", &Parameters::seed)
        .def_readwrite("solver", &Parameters::solver)
        .def_readwrite("tolerance", &Parameters::tolerance)
        .def_readwrite("cache_megabytes", &Parameters::cache_megabytes)
        .def_readwrite("shrinking", &Parameters::shrinking)
        .def_readwrite("max_steps", &Parameters::max_steps)
        .def_readwrite("max_seconds", &Parameters::max_seconds)
        .def_readwrite("class_names", &Parameters::class_names);

    py::class_<Fit>(module, "Fit")
        .def_readonly("expansion", &Fit::expansion)
        .def_property_readonly("status", [](const Fit& fit) { return fit.summary.status; })
        .def_property_readonly("kkt_gap", [](const Fit& fit) { return fit.summary.kkt_gap; })
        .def_property_readonly("objective", [](const Fit& fit) { return fit.summary.objective; })
        .def_property_readonly("steps",
                               [](const Fit& fit) { return array_of<Index>(fit.summary.steps); });

    module.def("fit", fit_rows);
    module.def("fit", fit_function);
}

}  // namespace smo::python
