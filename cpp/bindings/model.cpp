// Fitted expansions, and prediction from them.
#include <memory>

#include "glue.hpp"

#include "smo/train/screening.hpp"

namespace smo::python {
namespace {

Expansion make_expansion(Formulation formulation, const Array<Index>& support,
                         const Array<Index>& class_sizes, const Array<double>& coefficients,
                         const Array<double>& intercepts, const Array<double>& sigmoids) {
    Expansion expansion{formulation,
                        vector_of(support),
                        vector_of(class_sizes),
                        vector_of(coefficients),
                        vector_of(intercepts),
                        {}};
    for (Index k = 0; k + 1 < sigmoids.size(); k += 2) {
        expansion.sigmoids.push_back({sigmoids.data()[k], sigmoids.data()[k + 1]});
    }
    expansion.validate();
    return expansion;
}

/// The arguments of make_expansion after the first.
py::tuple arrays_of(const Expansion& expansion) {
    std::vector<double> sigmoids;
    for (const Sigmoid& sigmoid : expansion.sigmoids)
        sigmoids.insert(sigmoids.end(), {sigmoid.slope, sigmoid.offset});
    return py::make_tuple(
        array_of<Index>(expansion.support), array_of<Index>(expansion.class_sizes),
        array_of<double>(expansion.coefficients).reshape({expansion.rows(), expansion.size()}),
        array_of<double>(expansion.intercepts), table_of(sigmoids, 2));
}

Array<double> decide_by_function(const Expansion& expansion, const KernelFunction& kernel,
                                 Index count, const Runner& run, Output output) {
    return run.array<double>({count, output_width(expansion, output)},
                             [&](double* out, ThreadPool& pool) {
                                 decide(expansion, kernel, count, out, pool, output);
                             });
}

std::vector<Index> winners_shape(const Expansion& expansion, Index rows) {
    return expansion.has_tags() ? std::vector{rows, expansion.columns()} : std::vector{rows};
}

Array<Index> classify_by_function(const Expansion& expansion, const KernelFunction& kernel,
                                  Index count, const Runner& run) {
    return run.array<Index>(winners_shape(expansion, count), [&](Index* out, ThreadPool& pool) {
        classify(expansion, kernel, count, out, pool);
    });
}

Index rows_of_decisions(const Expansion& expansion, const Array<double>& decisions) {
    require(decisions.ndim() == 2 && decisions.shape(1) == expansion.functions(),
            "each row needs a decision for each function");
    return decisions.shape(0);
}

Array<double> output_of_decisions(const Expansion& expansion, const Array<double>& decisions,
                                  const Runner& run, Output output) {
    const Index count = rows_of_decisions(expansion, decisions);
    return run.array<double>({count, output_width(expansion, output)},
                             [&, values = decisions.data()](double* out, ThreadPool& pool) {
                                 write_output(expansion, output, values, count, out, pool);
                             });
}

Array<Index> winners_of_decisions(const Expansion& expansion, const Array<double>& decisions,
                                  const Runner& run) {
    const Index count = rows_of_decisions(expansion, decisions);
    return run.array<Index>(winners_shape(expansion, count),
                            [&, values = decisions.data()](Index* out, ThreadPool& /*pool*/) {
                                write_winners(expansion, values, count, out);
                            });
}

Array<double> decide_rows(const Predictor& predictor, const HeldMatrix& data, const Runner& run,
                          Output output) {
    return run.array<double>(
        {data.view.rows(), output_width(predictor.expansion(), output)},
        [&](double* out, ThreadPool& pool) { predictor.decide(data.view, out, pool, output); });
}

/// The decisions, their bounds and the violations.
py::tuple screened_arrays(const Screened& screened, const Expansion& expansion) {
    return py::make_tuple(table_of(screened.decisions, expansion.rows()),
                          table_of(screened.bounds, expansion.rows()),
                          array_of<double>(screened.violations));
}

py::tuple screen_by_function(const Expansion& expansion, const KernelFunction& kernel,
                             const Array<double>& targets, double epsilon, const Runner& run) {
    const std::span<const double> values = span_of(targets);
    return screened_arrays(
        run([&](ThreadPool& pool) { return screen(expansion, epsilon, kernel, values, pool); }),
        expansion);
}

py::tuple screen_new_rows(const Predictor& predictor, const HeldMatrix& data,
                          const Array<double>& targets, double epsilon, const Runner& run) {
    const std::span<const double> values = span_of(targets);
    return screened_arrays(
        run([&](ThreadPool& pool) { return screen(predictor, epsilon, data.view, values, pool); }),
        predictor.expansion());
}

Array<double> violations_of(const Predictor& predictor, const HeldMatrix& data,
                            const Array<double>& targets, double epsilon, const Runner& run) {
    const std::span<const double> values = span_of(targets);
    return run.array<double>({data.view.rows()}, [&](double* out, ThreadPool& pool) {
        find_violations(predictor, epsilon, data.view, values, out, pool);
    });
}

/// As the values, indices and row starts of a CSR matrix.
py::tuple weights_of(const Expansion& expansion, const HeldMatrix& support, const Runner& run) {
    const Table table =
        run([&](ThreadPool& pool) { return linear_weights(expansion, support.view, pool).table; });
    return py::make_tuple(array_of<double>(table.values()), array_of<Index>(table.indices()),
                          array_of<Index>(table.starts()));
}

}  // namespace

void bind_model(py::module_& module) {
    module.attr("MOST_CLASSES") = most_classes;

    py::enum_<Formulation>(module, "Formulation")
        .value("c_svc", Formulation::c_svc)
        .value("nu_svc", Formulation::nu_svc)
        .value("one_class", Formulation::one_class)
        .value("epsilon_svr", Formulation::epsilon_svr)
        .value("nu_svr", Formulation::nu_svr);

    py::enum_<Output>(module, "Output")
        .value("decisions", Output::decisions)
        .value("class_scores", Output::class_scores)
        .value("probabilities", Output::probabilities);

    py::class_<Expansion>(module, "Expansion")
        .def(py::init(&make_expansion))
        .def_readonly("formulation", &Expansion::formulation)
        .def("arrays", arrays_of)
        .def("decide", decide_by_function, py::arg("kernel"), py::arg("count"), py::arg("run"),
             py::arg("output") = Output::decisions)
        .def("classify", classify_by_function)
        .def("output_of", output_of_decisions)
        .def("winners_of", winners_of_decisions)
        .def("screen", screen_by_function)
        .def("linear_weights", weights_of);

    py::class_<Predictor>(module, "Predictor")
        .def(py::init([](const Expansion& expansion, const Kernel& kernel,
                         const HeldMatrix& support, const Runner& run) {
                 return run([&](ThreadPool& pool) {
                     return std::make_unique<Predictor>(expansion, kernel, support.view, pool);
                 });
             }),
             py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
        .def("decide", decide_rows, py::arg("data"), py::arg("run"),
             py::arg("output") = Output::decisions)
        .def("screen", screen_new_rows)
        .def("violations", violations_of)
        .def("classify", [](const Predictor& self, const HeldMatrix& data, const Runner& run) {
            return run.array<Index>(
                winners_shape(self.expansion(), data.view.rows()),
                [&](Index* out, ThreadPool& pool) { self.classify(data.view, out, pool); });
        });
}

}  // namespace smo::python
