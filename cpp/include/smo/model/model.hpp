// A fitted model with a built-in kernel: self-contained, cheap to copy, and safe to share.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "smo/model/predictor.hpp"

namespace smo {

class Model {
public:
    /// `labels` names the classes, and is empty for other models.
    Model(Expansion expansion, const Kernel& kernel, Table support_vectors,
          std::vector<double> labels)
        : parts_(std::make_shared<Parts>(std::move(expansion), kernel, std::move(support_vectors),
                                         std::move(labels))) {}

    [[nodiscard]] const Expansion& expansion() const { return parts_->expansion; }
    [[nodiscard]] const Kernel& kernel() const { return parts_->kernel; }
    [[nodiscard]] Matrix support_vectors() const { return parts_->support_vectors.view(); }
    [[nodiscard]] const std::vector<double>& labels() const { return parts_->labels; }

    [[nodiscard]] const Predictor& predictor() const { return parts_->predictor; }

    /// A label for a classifier, a value for a regressor, and +1 (inside) or -1 for one class.
    /// A model of several columns gives one of each, row by row.
    [[nodiscard]] std::vector<double> predict(const Matrix& data, int threads = 0) const {
        if (is_classifier(expansion().formulation)) {
            ThreadPool pool(threads);
            std::vector<Index> winners(data.rows() * expansion().columns());
            parts_->predictor.classify(data, winners.data(), pool);
            return gather(labels(), winners);
        }
        std::vector<double> values = decision_values(data, threads);
        if (expansion().formulation == Formulation::one_class) {
            for (double& value : values) value = value >= 0 ? 1 : -1;
        }
        return values;
    }

    /// rows x expansion().functions(), row-major.
    [[nodiscard]] std::vector<double> decision_values(const Matrix& data, int threads = 0) const {
        return outputs(data, Output::decisions, threads);
    }

    /// rows x classes, or rows x tags, row-major.
    [[nodiscard]] std::vector<double> probabilities(const Matrix& data, int threads = 0) const {
        return outputs(data, Output::probabilities, threads);
    }

private:
    struct Parts {
        Expansion expansion;
        Kernel kernel;
        Table support_vectors;
        std::vector<double> labels;
        Predictor predictor;

        Parts(Expansion terms, Kernel used, Table vectors, std::vector<double> names,
              ThreadPool&& pool = ThreadPool(1))
            : expansion(std::move(terms)),
              kernel(std::move(used)),
              support_vectors(std::move(vectors)),
              labels(std::move(names)),
              predictor(expansion, kernel, support_vectors.view(), pool) {
            require(!is_classifier(expansion.formulation) ||
                        std::ssize(labels) == std::max<Index>(2, expansion.classes()),
                    "the model is inconsistent: the labels");
        }
    };

    [[nodiscard]] std::vector<double> outputs(const Matrix& data, Output output,
                                              int threads) const {
        ThreadPool pool(threads);
        std::vector<double> values(data.rows() * output_width(expansion(), output));
        parts_->predictor.decide(data, values.data(), pool, output);
        return values;
    }

    std::shared_ptr<const Parts> parts_;
};

}  // namespace smo
