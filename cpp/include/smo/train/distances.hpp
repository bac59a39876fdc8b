// The distances between all samples, from which a search gets an exponential kernel at any gamma.
//
// They are kept as log2 k(x, y) for the least gamma, since another gamma only scales that. A value
// is then off by the ratio of the gammas times the first one's rounding. Fits take the values for
// exact, so those serve to compare candidates, and the chosen one is fitted on the kernel itself.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "smo/train/shared_kernel.hpp"

namespace smo {

class Distances {
public:
    /// Gammas may be this many times the least, which leaves values ten digits.
    static constexpr double greatest_ratio = 0x1p18;

    /// About what they take.
    static Index bytes_for(Index samples) {
        return samples * RowCache<double>::stride_for(samples) * Index{sizeof(double)};
    }

    /// `kernel` has the least gamma.
    Distances(const Matrix& data, const Kernel& kernel, ThreadPool& pool) : gamma_(kernel.gamma) {
        require(KernelPlan::is_exponential(kernel) && kernel.gamma > 0,
                "only an exponential kernel has distances");
        const std::vector<Index> all = index_range(0, data.rows());
        store_ = std::make_shared<KernelStore>(data.rows(), std::vector<std::vector<Index>>{all},
                                               std::numeric_limits<Index>::max(), 1);
        const auto gram = make_gram(data, kernel, Origin::fixed, pool);
        const auto source = [&](Indices subset, ThreadPool& threads) {
            return std::make_unique<Logarithms>(gram->columns<double>(subset, threads),
                                                std::ssize(subset));
        };
        StoredColumns<double>(*store_, all, source).prefetch(all, pool);
        store_->drop_columns();
    }

    [[nodiscard]] bool reaches(double gamma) const {
        return gamma >= gamma_ && gamma <= greatest_ratio * gamma_;
    }

    /// The kernel at that gamma, between these samples and all.
    [[nodiscard]] KernelFunction at(double gamma, std::vector<Index> samples) const {
        for (const Index i : samples) require(store_->layout().has(i), "there is no sample ", i);
        require(reaches(gamma), "these distances do not serve gamma=", gamma);
        const simd::Formula formula{.outer = simd::Outer::exp2, .factor = gamma / gamma_};
        // The store has every row, and so needs no source.
        const auto over = [formula, logarithms = stored_function<double>(
                                        store_, std::move(samples), KernelStore::Source<double>{})](
                              Indices subset) {
            return [formula, rows = logarithms.over(subset), size = std::ssize(subset)](
                       Indices some, double* const* out) {
                const Index room = row_stride(size);
                const Buffer<double> masses(room, 0);
                rows(some, out);
                for (Index r = 0; r < std::ssize(some); ++r) {
                    std::fill(out[r] + size, out[r] + room, 0.0);
                    simd::loops<double>().apply_outer(formula, out[r], room, 0, masses.data());
                }
            };
        };
        // Gathering and exponentiating costs enough that the results are worth a store too.
        return {.over = over,
                .value_cost = 2 * KernelFunction::lookup_cost,
                .batch = 2,
                .narrows = true};
    }

private:
    class Logarithms final : public Columns<double> {
    public:
        Logarithms(std::unique_ptr<Columns<double>> values, Index size)
            : values_(std::move(values)), size_(size) {}

        void rows(Indices samples, double* const* out, ThreadPool& pool) const override {
            constexpr Cost logarithm_cost = 500;
            constexpr double least = -1100;  // Its power of two is 0.
            values_->rows(samples, out, pool);
            const Cost each = logarithm_cost * static_cast<double>(size_);
            pool.run_ranges(std::ssize(samples), each, [&](Index begin, Index end) {
                for (Index r = begin; r < end; ++r) {
                    std::transform(out[r], out[r] + size_, out[r], [=](double value) {
                        return std::max(least, std::log2(std::min(value, 1.0)));
                    });
                }
            });
        }

    private:
        std::unique_ptr<Columns<double>> values_;
        Index size_;
    };

    double gamma_;
    std::shared_ptr<KernelStore> store_;
};

}  // namespace smo
