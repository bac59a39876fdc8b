// The targets and weights of a fit, checked and sorted into classes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "smo/train/parameters.hpp"

namespace smo {

/// Only one class has weight. A fit refuses that; an update gives a model that predicts the class.
class OneClassError : public InputError {
public:
    using InputError::InputError;
};

class Examples {
public:
    enum class OneClass : std::uint8_t { refused, allowed };

    /// `targets` are labels or values for rows 0 to count - 1; one-class training ignores them.
    Examples(Index count, std::span<const double> targets, const Parameters& parameters,
             OneClass one_class = OneClass::refused)
        : targets_(targets), weights_(count, 1.0), names_(parameters.class_names) {
        parameters.validate();
        const bool supervised = parameters.formulation != Formulation::one_class;
        const std::span<const double> given = parameters.sample_weights;
        require(count > 0, "X has no rows");
        require(!supervised || std::ssize(targets) == count, "X has ", count, " rows, but y has ",
                targets.size());
        require(given.empty() || std::ssize(given) == count, "X has ", count,
                " rows, but there are ", given.size(), " sample weights");
        for (Index i = 0; i < count && supervised; ++i) {
            if (std::abs(targets[i]) < greatest_target) continue;
            refuse("y contains ", std::isnan(targets[i]) ? "NaN" : "infinity or a value too large",
                   " (row ", i, ")");
        }
        std::ranges::copy(given, weights_.begin());
        if (is_classifier(parameters.formulation)) find_labels();
        if (one_class == OneClass::refused && labels_.size() == 1)
            throw OneClassError("The number of classes has to be greater than one; got 1 class");
        sort_into_classes(parameters.class_weights);
        // The wording of these is scikit-learn's, which programs match on.
        const auto present = std::ranges::count_if(totals_, [](double total) { return total > 0; });
        require(present > 0, "Invalid input - all samples have zero or negative weights.");
        if (one_class == OneClass::refused && present == 1 && !labels_.empty()) {
            const bool by_nu = parameters.formulation == Formulation::nu_svc;
            throw OneClassError(
                std::string(
                    "Invalid input - all samples with positive weights belong to the same class") +
                (by_nu ? ", so the specified nu is infeasible." : "."));
        }
    }

    /// In rising order; none for regression and one-class training, which have one "class".
    [[nodiscard]] const std::vector<double>& labels() const { return labels_; }
    [[nodiscard]] Index classes() const { return std::ssize(members_); }
    /// The rows of a class that have a positive weight, rising.
    [[nodiscard]] const std::vector<Index>& members(Index c) const { return members_[c]; }
    /// Calls visit(row, whether it is of the first class) for those of both classes of a pair, or
    /// of the one "class".
    template <class Visit>
    void for_each_row(ClassPair pair, const Visit& visit) const {
        for (const Index row : members(pair.first)) visit(row, true);
        if (pair.second == pair.first) return;
        for (const Index row : members(pair.second)) visit(row, false);
    }
    [[nodiscard]] std::vector<Index> rows(ClassPair pair) const {
        std::vector<Index> both;
        both.reserve(count(pair));
        for_each_row(pair, [&](Index row, bool /*is_first*/) { both.push_back(row); });
        return both;
    }
    [[nodiscard]] Index count(ClassPair pair) const {
        return std::ssize(members(pair.first)) +
               (pair.second != pair.first ? std::ssize(members(pair.second)) : 0);
    }
    /// Of the rows that have a positive weight.
    [[nodiscard]] Index count() const { return count_; }
    /// The fewest and the most rows that a pair has.
    struct PairSizes {
        Index least;
        Index greatest;
    };
    [[nodiscard]] PairSizes pair_sizes() const {
        std::vector<Index> sizes;
        sizes.reserve(members_.size());
        for (const auto& rows : members_) sizes.push_back(std::ssize(rows));
        if (sizes.size() == 1) return {sizes[0], sizes[0]};
        std::ranges::sort(sizes);
        return {sizes[0] + sizes[1], sizes[sizes.size() - 2] + sizes.back()};
    }
    /// For a KernelStore: the classes, unless every problem has all the rows.
    [[nodiscard]] std::vector<std::vector<Index>> parts() const {
        if (classes() > 2) return members_;
        return {rows({0, classes() - 1})};
    }
    [[nodiscard]] double total_weight(Index c) const { return totals_[c]; }
    /// The sample's weight times its class's.
    [[nodiscard]] double weight(Index row) const { return weights_[row]; }
    [[nodiscard]] double target(Index row) const { return targets_[row]; }

    /// The largest nu for which nu-SVC can give both classes their share; 0 if one is absent.
    /// Class weights can raise it but not lower it: they shift costs, and must not forbid a fit.
    [[nodiscard]] double greatest_nu(ClassPair pair) const {
        const auto limit = [&](const std::vector<double>& totals) {
            const auto [less, more] = std::minmax(totals[pair.first], totals[pair.second]);
            return less > 0 ? 2 * less / (less + more) : 0;
        };
        return std::max(limit(totals_), limit(plain_totals_));
    }

    /// "classes a and b", for messages.
    [[nodiscard]] std::string describe(ClassPair pair) const {
        std::ostringstream text;
        if (std::ssize(names_) == classes()) {
            text << "classes " << names_[pair.first] << " and " << names_[pair.second];
        } else {
            text << "classes " << labels_[pair.first] << " and " << labels_[pair.second];
        }
        return text.str();
    }

private:
    static constexpr double greatest_target = 1e100;

    void find_labels() {
        for (const double label : targets_) {
            const auto place = std::ranges::lower_bound(labels_, label);
            if (place != labels_.end() && *place == label) continue;
            if (std::ssize(labels_) == most_classes) {
                refuse(
                    "y has more than ", most_classes,
                    " classes, which is the limit; if it holds quantities, use regression (SVR)");
            }
            labels_.insert(place, label);
        }
    }

    void sort_into_classes(std::span<const double> class_weights) {
        // A tag has a weight for 0 and one for 1, even where only one of them occurs.
        if (labels_.size() == 1 && class_weights.size() == 2)
            class_weights = class_weights.subspan(labels_[0] == 1 ? 1 : 0, 1);
        require(class_weights.empty() || class_weights.size() == labels_.size(), "there are ",
                labels_.size(), " classes, but ", class_weights.size(), " class weights");
        // A lone class gets an empty rival, since a classifier has at least one pair.
        members_.resize(labels_.empty() ? 1 : std::max<Index>(2, std::ssize(labels_)));
        totals_.resize(members_.size());
        plain_totals_.resize(members_.size());
        for (Index i = 0; i < std::ssize(weights_); ++i) {
            const Index c = labels_.empty()
                                ? 0
                                : std::ranges::lower_bound(labels_, targets_[i]) - labels_.begin();
            const double own = std::max(0.0, weights_[i]);
            weights_[i] = own * (class_weights.empty() ? 1 : class_weights[c]);
            if (weights_[i] <= 0) continue;
            members_[c].push_back(i);
            ++count_;
            totals_[c] += weights_[i];
            plain_totals_[c] += own;
        }
    }

    std::span<const double> targets_;
    std::vector<double> weights_;
    std::vector<std::string> names_;
    std::vector<double> labels_;
    std::vector<std::vector<Index>> members_;
    Index count_ = 0;
    std::vector<double> totals_;
    std::vector<double> plain_totals_;  // Without the class weights.
};

}  // namespace smo
