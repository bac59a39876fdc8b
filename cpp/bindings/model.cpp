// Fitted expansions, and prediction from them.
#include <memory>

#include "glue.hpp"
#include "smo/model/coupling.hpp"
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
                                 Index count, const Runner& run) {
    return run.array<double>({count, expansion.functions()}, [&](double* out, ThreadPool& pool) {
        decide(expansion, kernel, count, out, pool);
    });
}

Array<Index> vote(const Expansion& expansion, const Array<double>& decisions) {
    Array<Index> winners(decisions.size() / expansion.functions());
    Ballot ballot(expansion.classes());
    for (Index r = 0; r < winners.size(); ++r) {
        winners.mutable_data()[r] = ballot.winner(decisions.data() + r * expansion.functions());
    }
    return winners;
}

Array<double> couple(const Expansion& expansion, const Array<double>& decisions,
                     const Runner& run) {
    const Index count = decisions.size() / expansion.functions();
    return run.array<double>({count, expansion.classes()}, [&](double* out, ThreadPool& pool) {
        probabilities(expansion, decisions.data(), count, out, pool);
    });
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
        run([&](ThreadPool& pool) { return linear_weights(expansion, support.view, pool); });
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

    py::class_<Expansion>(module, "Expansion")
        .def(py::init(&make_expansion))
        .def_readonly("formulation", &Expansion::formulation)
        .def("arrays", arrays_of)
        .def("decide", decide_by_function)
        .def("vote", vote)
        .def("probabilities", couple)
        .def("linear_weights", weights_of);

    py::class_<Predictor>(module, "Predictor")
        .def(py::init([](const Expansion& expansion, const Kernel& kernel,
                         const HeldMatrix& support, const Runner& run) {
                 return run([&](ThreadPool& pool) {
                     return std::make_unique<Predictor>(expansion, kernel, support.view, pool);
                 });
             }),
             py::keep_alive<1, 4>())
        .def("decide",
             [](const Predictor& self, const HeldMatrix& data, const Runner& run) {
                 return run.array<double>(
                     {data.view.rows(), self.expansion().functions()},
                     [&](double* out, ThreadPool& pool) { self.decide(data.view, out, pool); });
             })
        .def("violations", violations_of)
        .def("classify", [](const Predictor& self, const HeldMatrix& data, const Runner& run) {
            return run.array<Index>({data.view.rows()}, [&](Index* out, ThreadPool& pool) {
                self.classify(data.view, out, pool);
            });
        });
}

}  // namespace smo::python
