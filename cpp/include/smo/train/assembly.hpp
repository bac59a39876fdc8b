// Joins the solutions of the pairs of classes, or of the columns, into one model, as they arrive.
//
// A sample gets room for its coefficients when it first becomes a support vector, so the memory is
// that of the model, and twice that while it is put in order at the end.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "smo/train/formulations.hpp"

namespace smo {

struct Fit {
    Expansion expansion;
    Summary summary;
    std::vector<double> labels;  ///< The classes in rising order, if there are any.
};

class Assembly {
public:
    Assembly(const Examples& examples, const Parameters& parameters, Index samples)
        : examples_(&examples), slot_of_(samples, unused) {
        fit_.labels = examples.labels();
        Expansion& expansion = fit_.expansion;
        expansion.formulation = parameters.formulation;
        expansion.class_sizes.resize(examples.classes());
        if (parameters.columns > 1 && is_classifier(parameters.formulation)) fit_.labels = {0, 1};
        expansion.intercepts.resize(std::max(expansion.functions(), parameters.functions()));
        expansion.sigmoids.resize(parameters.probability ? expansion.functions() : 0);
        fit_.summary.steps.resize(expansion.functions());
        objectives_.resize(expansion.functions());
    }

    // The order of the calls does not affect the result.

    void add(ClassPair pair, const Solution& solution) {
        add(pair_number(pair, fit_.expansion.classes()), solution, coefficient_row(pair, true),
            coefficient_row(pair, false));
    }

    void add(Index column, const Solution& solution) { add(column, solution, column, column); }

    Fit finish() && {
        Expansion& expansion = fit_.expansion;
        for (Index c = 0; c < expansion.classes(); ++c) {
            for (const Index sample : examples_->members(c)) {
                if (slot_of_[sample] == unused) continue;
                expansion.support.push_back(sample);
                ++expansion.class_sizes[c];
            }
        }
        const std::vector<double> by_slot = std::move(by_slot_);
        const Index rows = expansion.rows();
        const Index size = expansion.size();
        expansion.coefficients.resize(rows * size);
        for (Index s = 0; s < size; ++s) {
            const double* own = &by_slot[slot_of_[expansion.support[s]] * rows];
            for (Index row = 0; row < rows; ++row)
                expansion.coefficients[row * size + s] = own[row];
        }
        for (const double objective : objectives_) fit_.summary.objective += objective;
        return std::move(fit_);
    }

private:
    static constexpr Index unused = -1;

    /// Positive coefficients go to one row, and negative ones to another.
    void add(Index number, const Solution& solution, Index positive_row, Index negative_row) {
        Expansion& expansion = fit_.expansion;
        const Index rows = expansion.rows();
        for (Index t = 0; t < std::ssize(solution.samples); ++t) {
            Index& slot = slot_of_[solution.samples[t]];
            if (slot == unused) {
                slot = std::ssize(by_slot_) / rows;
                by_slot_.resize(by_slot_.size() + rows);
            }
            const double coefficient = solution.coefficients[t];
            by_slot_[slot * rows + (coefficient > 0 ? positive_row : negative_row)] = coefficient;
        }
        expansion.intercepts[number] = solution.intercept;
        if (!expansion.sigmoids.empty()) expansion.sigmoids[number] = solution.sigmoid;
        objectives_[number] = solution.objective;
        Summary& summary = fit_.summary;
        summary.steps[number] = solution.report.steps;
        summary.status = std::max(summary.status, solution.report.status);
        summary.kkt_gap = std::max(summary.kkt_gap, solution.report.gap);
        summary.is_coarse |= solution.report.is_coarse;
        summary.short_cuts.add(solution.report.short_cuts);
    }

    const Examples* examples_;
    Fit fit_;
    std::vector<Index> slot_of_;      // By sample.
    std::vector<double> by_slot_;     // A support vector's coefficients lie together.
    std::vector<double> objectives_;  // By pair.
};

inline std::vector<Fit> finished(std::vector<Assembly> models, const Gram& gram) {
    std::vector<Fit> fits;
    for (Assembly& model : models) {
        fits.push_back(std::move(model).finish());
        if (gram.traits().quantised) fits.back().summary.short_cuts.add(ShortCut::quantised_tiles);
    }
    return fits;
}

}  // namespace smo
