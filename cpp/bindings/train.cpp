// Training: afresh, and from an earlier optimum.
#include "glue.hpp"
#include "smo/train/adaptive.hpp"
#include "smo/train/path.hpp"

namespace smo::python {
namespace {

/// Targets and parameters, with the arrays that they borrow.
struct Task {
    Array<double> targets;
    Parameters parameters;
    Array<double> sample_weights;
    Array<double> class_weights;
    Runner runner;

    /// train(targets, complete parameters), without the GIL.
    template <class Train>
    [[nodiscard]] auto run(const Train& train) const {
        Parameters complete = parameters;
        complete.sample_weights = span_of(sample_weights);
        complete.class_weights = span_of(class_weights);
        complete.threads = runner.threads;
        complete.observer = runner.observer();
        const std::span<const double> values = span_of(targets);
        const py::gil_scoped_release released;
        return train(values, complete);
    }
};

/// Standings travel as rows of gap, objective, and 1 if settled.
struct EarlierArrays {
    Expansion expansion;
    Array<double> labels;
    Array<double> decisions;
    Array<double> bounds;
    Array<double> standings;
    Index first_new;
};

// Every call takes rows with a built-in kernel, or a count of samples with a function.
const Matrix& samples_of(const HeldMatrix& data) { return data.view; }
Index samples_of(Index count) { return count; }

template <class Samples, class KernelForm>
std::vector<Fit> fit_task(const Samples& samples, const KernelForm& kernel, const Task& task,
                          const Expansion* warm_start, const std::vector<double>& factors) {
    return task.run([&](std::span<const double> targets, Parameters& parameters) {
        parameters.warm_start = warm_start;
        return fit_path(Session(samples_of(samples), targets, kernel, parameters), parameters,
                        factors);
    });
}

/// The fit, and the state's decisions, bounds and standings.
template <class Samples, class KernelForm>
py::tuple adapt_task(const Samples& samples, const KernelForm& kernel, const Task& task,
                     const EarlierArrays* arrays, Strategy strategy) {
    std::vector<Standing> standings;
    Earlier earlier;
    if (arrays != nullptr) {
        const std::span<const double> flat = span_of(arrays->standings);
        for (Index k = 0; k + 2 < std::ssize(flat); k += 3)
            standings.push_back({flat[k], flat[k + 1], flat[k + 2] != 0});
        earlier = {&arrays->expansion,
                   span_of(arrays->labels),
                   span_of(arrays->decisions),
                   span_of(arrays->bounds),
                   standings,
                   arrays->first_new};
    }
    IncrementalState state =
        task.run([&](std::span<const double> targets, const Parameters& parameters) {
            return adapt(samples_of(samples), targets, kernel, parameters, earlier, strategy);
        });
    std::vector<double> flat;
    for (const auto& [gap, objective, settled] : state.standings)
        flat.insert(flat.end(), {gap, objective, settled ? 1.0 : 0.0});
    const Index width = state.fit.expansion.rows();
    return py::make_tuple(std::move(state.fit), table_of(state.decisions, width),
                          table_of(state.bounds, width), table_of(flat, 3));
}

py::tuple screen_rows(const Expansion& expansion, double epsilon, const Array<double>& targets,
                      const Array<double>& decisions) {
    const Screened screened = screen(expansion, epsilon, span_of(targets), span_of(decisions));
    return py::make_tuple(table_of(screened.decisions, expansion.rows()),
                          array_of<double>(screened.violations));
}

void bind_options(py::module_& module) {
    py::enum_<Solver>(module, "Solver").value("block", Solver::block).value("platt", Solver::platt);
    py::enum_<Strategy>(module, "Strategy")
        .value("resume", Strategy::resume)
        .value("merge", Strategy::merge);

    py::enum_<ShortCut>(module, "ShortCut")
        .value("float32", ShortCut::float32)
        .value("quantised_tiles", ShortCut::quantised_tiles)
        .value("cached_rows", ShortCut::cached_rows)
        .value("seeding", ShortCut::seeding)
        .value("bound_prediction", ShortCut::bound_prediction)
        .value("shrinking", ShortCut::shrinking)
        .value("over_relaxation", ShortCut::over_relaxation)
        .value("newton_steps", ShortCut::newton_steps)
        .value("thinning", ShortCut::thinning)
        .value("coordinate_descent", ShortCut::coordinate_descent);

    py::class_<Parameters>(module, "Parameters")
        .def(py::init<>())
        .def("forbid", [](Parameters& self, ShortCut one) { self.tuning.forbidden.add(one); })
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

    py::class_<Task>(module, "Task")
        .def(py::init<Array<double>, Parameters, Array<double>, Array<double>, Runner>());
    py::class_<EarlierArrays>(module, "Earlier")
        .def(py::init<Expansion, Array<double>, Array<double>, Array<double>, Array<double>,
                      Index>());
}

}  // namespace

void bind_train(py::module_& module) {
    bind_options(module);

    py::enum_<Status>(module, "Status")
        .value("converged", Status::converged)
        .value("precision_limit", Status::precision_limit)
        .value("work_limit", Status::work_limit)
        .value("step_limit", Status::step_limit)
        .value("time_limit", Status::time_limit);

    py::class_<Fit>(module, "Fit")
        .def_readonly("expansion", &Fit::expansion)
        .def_property_readonly("status", [](const Fit& fit) { return fit.summary.status; })
        .def_property_readonly("is_coarse", [](const Fit& fit) { return fit.summary.is_coarse; })
        .def("took", [](const Fit& fit, ShortCut one) { return fit.summary.short_cuts.has(one); })
        .def_property_readonly("kkt_gap", [](const Fit& fit) { return fit.summary.kkt_gap; })
        .def_property_readonly("objective", [](const Fit& fit) { return fit.summary.objective; })
        .def_property_readonly("steps",
                               [](const Fit& fit) { return array_of<Index>(fit.summary.steps); });

    module.def("fit_path", fit_task<HeldMatrix, Kernel>);
    module.def("fit_path", fit_task<Index, KernelFunction>);
    module.def("adapt", adapt_task<HeldMatrix, Kernel>);
    module.def("adapt", adapt_task<Index, KernelFunction>);
    module.def("screen", screen_rows);
}

}  // namespace smo::python
