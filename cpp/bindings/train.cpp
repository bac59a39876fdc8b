// Training: afresh, and from an earlier optimum.
#include <algorithm>
#include <functional>

#include "glue.hpp"
#include "smo/train/adaptive.hpp"
#include "smo/train/distances.hpp"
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
        const WithoutGil released;
        return train(values, complete);
    }
};

/// A type of its own, so that Python gets an object and not a list.
struct Standings {
    std::vector<Standing> each;

    static Standings of(const Array<double>& gaps, const Array<double>& objectives,
                        const Array<bool>& settled) {
        require(objectives.size() == gaps.size() && settled.size() == gaps.size(),
                "each function needs a gap, an objective and a flag");
        Standings standings;
        for (Index f = 0; f < gaps.size(); ++f)
            standings.each.push_back({gaps.data()[f], objectives.data()[f], settled.data()[f]});
        return standings;
    }

    template <class T>
    [[nodiscard]] Array<T> column(T Standing::* field) const {
        Array<T> values(std::ssize(each));
        std::ranges::transform(each, values.mutable_data(), std::mem_fn(field));
        return values;
    }
};

struct EarlierArrays {
    Expansion expansion;
    Array<double> labels;
    Array<double> decisions;
    Array<double> bounds;
    Standings standings;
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
                     const EarlierArrays* arrays, Strategy strategy, KeptKernel& kept) {
    Earlier earlier;
    if (arrays != nullptr) {
        earlier = {&arrays->expansion,      span_of(arrays->labels), span_of(arrays->decisions),
                   span_of(arrays->bounds), arrays->standings.each,  arrays->first_new};
    }
    IncrementalState state = task.run([&](std::span<const double> targets,
                                          const Parameters& parameters) {
        return adapt(samples_of(samples), targets, kernel, parameters, earlier, strategy, &kept);
    });
    const Index width = state.fit.expansion.rows();
    return py::make_tuple(std::move(state.fit), table_of(state.decisions, width),
                          table_of(state.bounds, width), Standings{std::move(state.standings)});
}

template <class Samples, class KernelForm>
SharedKernel share_kernel(const Samples& samples, const KernelForm& kernel,
                          const Array<Index>& classes, double cache_megabytes, const Runner& run) {
    const SharedKernel::Plan plan{span_of(classes),
                                  Parameters{.cache_megabytes = cache_megabytes}.cache_bytes()};
    return run(
        [&](ThreadPool& pool) { return SharedKernel(samples_of(samples), kernel, plan, pool); });
}

void bind_stores(py::module_& module) {
    py::class_<SharedKernel>(module, "SharedKernel")
        .def(py::init(&share_kernel<HeldMatrix, Kernel>), py::keep_alive<1, 2>())
        .def(py::init(&share_kernel<Index, KernelFunction>), py::keep_alive<1, 3>())
        .def_property_readonly("is_worthwhile", &SharedKernel::is_worthwhile)
        .def_property_readonly("bytes", &SharedKernel::bytes)
        .def("predicts", &SharedKernel::predicts)
        .def(
            "values",
            [](const SharedKernel& self, const Array<Index>& rows) {
                return self.values(vector_of(rows));
            },
            py::keep_alive<0, 1>())
        .def("fit_path", [](const SharedKernel& self, const Task& task, const Expansion* warm_start,
                            const std::vector<double>& factors) {
            return task.run([&](std::span<const double> targets, Parameters& parameters) {
                parameters.warm_start = warm_start;
                return fit_path(Session(self, targets, parameters), parameters, factors);
            });
        });

    py::class_<Distances>(module, "Distances")
        .def(py::init([](const HeldMatrix& data, const Kernel& kernel, const Runner& run) {
            return run([&](ThreadPool& pool) { return Distances(data.view, kernel, pool); });
        }))
        .def_static("bytes_for", &Distances::bytes_for)
        .def("reaches", &Distances::reaches)
        .def("at", [](const Distances& self, double gamma, const Array<Index>& rows) {
            return self.at(gamma, vector_of(rows));
        });

    py::class_<KeptKernel>(module, "KeptKernel")
        .def(py::init<>())
        .def("clear", &KeptKernel::clear)
        .def("forget",
             [](KeptKernel& self, const Array<Index>& rows) { self.forget(span_of(rows)); })
        .def("renumber",
             [](KeptKernel& self, const Array<Index>& rows) { self.renumber(span_of(rows)); })
        .def_property_readonly("bytes", [](const KeptKernel& self) {
            return self.store() != nullptr ? self.store()->bytes() : 0;
        });
}

void bind_standings(py::module_& module) {
    py::class_<Standings>(module, "Standings")
        .def(py::init<>())
        .def(py::init(&Standings::of), py::arg("gaps"), py::arg("objectives"), py::arg("settled"))
        .def("arrays",
             [](const Standings& self) {
                 return py::dict(py::arg("gaps") = self.column(&Standing::gap),
                                 py::arg("objectives") = self.column(&Standing::objective),
                                 py::arg("settled") = self.column(&Standing::settled));
             })
        .def("__len__", [](const Standings& self) { return self.each.size(); })
        .def("unsettled",
             [](Standings copy) {
                 for (Standing& standing : copy.each) standing.settled = false;
                 return copy;
             })
        .def("all_stand", [](const Standings& self, Index violators, Index forgotten_support) {
            return !self.each.empty() && std::ranges::all_of(self.each, [&](const Standing& one) {
                return one.stands(violators, forgotten_support);
            });
        });
}

void bind_options(py::module_& module) {
    py::enum_<Solver>(module, "Solver").value("block", Solver::block).value("platt", Solver::platt);
    py::enum_<Strategy>(module, "Strategy")
        .value("resume", Strategy::resume)
        .value("merge", Strategy::merge);

    py::enum_<ShortCut>(module, "ShortCut")
        .value("float32", ShortCut::float32)
        .value("quantised_tiles", ShortCut::quantised_tiles)
        .value("sketch", ShortCut::sketch)
        .value("short_products", ShortCut::short_products)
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
        .def_readwrite("quantiles", &Parameters::quantiles)
        .def_readwrite("columns", &Parameters::columns)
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
        .def(py::init<Array<double>, Parameters, Array<double>, Array<double>, Runner>())
        .def("check", [](const Task& task) {
            return task.run([](std::span<const double> targets, const Parameters& parameters) {
                return Examples(std::ssize(targets), targets, parameters).classes();
            });
        });
    py::class_<EarlierArrays>(module, "Earlier")
        .def(py::init<Expansion, Array<double>, Array<double>, Array<double>, Standings, Index>());
}

}  // namespace

void bind_train(py::module_& module) {
    bind_options(module);
    bind_standings(module);
    bind_stores(module);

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
    module.def("fit_path", fit_task<Index, GramSource>);
    module.def("adapt", adapt_task<HeldMatrix, Kernel>);
    module.def("adapt", adapt_task<Index, KernelFunction>);
}

}  // namespace smo::python
