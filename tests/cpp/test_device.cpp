#include <atomic>

#include "check.hpp"
#include "oracle.hpp"
#include "smo/kernel/device_gram.hpp"

using smo::Index;
using smo::Indices;
using smo::Kernel;

namespace {

struct Calls {
    std::atomic<Index> partial_blocks = 0;
    std::atomic<Index> holds = 0;
    std::atomic<Index> products = 0;
};

/// A device for the RBF kernel, whose float32 values have only 8 good bits.
class RoughDevice final : public smo::DeviceSamples {
public:
    RoughDevice(const oracle::Data& data, Kernel kernel, Calls& calls)
        : data_(data), kernel_(std::move(kernel)), calls_(calls) {}

    [[nodiscard]] std::unique_ptr<smo::Columns<float>> float_columns(
        Indices subset) const override {
        return std::make_unique<Subset<float>>(*this, subset);
    }
    [[nodiscard]] std::unique_ptr<smo::Columns<double>> double_columns(
        Indices subset) const override {
        return std::make_unique<Subset<double>>(*this, subset);
    }
    [[nodiscard]] std::unique_ptr<smo::HeldSubset> hold(Indices subset,
                                                        smo::Precision precision) const override {
        ++calls_.holds;
        if (precision == smo::Precision::float32)
            return std::make_unique<Subset<float>>(*this, subset);
        return std::make_unique<Subset<double>>(*this, subset);
    }
    [[nodiscard]] std::vector<double> combine(
        Indices /*samples*/, std::span<const double> /*coefficients*/) const override {
        throw std::logic_error("the kernel is not linear");
    }
    [[nodiscard]] smo::Matrix on_host() override { return data_.dense(); }

private:
    template <class T>
    class Subset final : public smo::Columns<T>, public smo::HeldSubset {
    public:
        Subset(const RoughDevice& device, Indices subset)
            : device_(device), subset_(subset.begin(), subset.end()) {}

        void rows(Indices samples, T* const* out, smo::ThreadPool& /*pool*/) const override {
            device_.calls_.partial_blocks += samples.size() == subset_.size() ? 0 : 1;
            for (const Index i : samples) {
                std::fill_n(*out, smo::round_up(std::ssize(subset_), smo::simd::padding), T{0});
                std::ranges::transform(subset_, *out++, [&](Index j) { return value(i, j); });
            }
        }

        void accumulate(Indices moved, std::span<const double> steps, std::span<double> errors,
                        smo::ThreadPool& /*pool*/) const override {
            ++device_.calls_.products;
            for (Index j = 0; j < std::ssize(subset_); ++j) {
                for (Index t = 0; t < std::ssize(moved); ++t)
                    errors[j] += steps[t] * value(moved[t], subset_[j]);
            }
        }

    private:
        [[nodiscard]] T value(Index i, Index j) const {
            const oracle::Data& data = device_.data_;
            const double exact =
                oracle::kernel_value(device_.kernel_, data.row(i), data.row(j), data.columns);
            return static_cast<T>(std::is_same_v<T, float> ? std::round(256 * exact) / 256 : exact);
        }

        const RoughDevice& device_;
        std::vector<Index> subset_;
    };

    const oracle::Data& data_;
    Kernel kernel_;
    Calls& calls_;
};

}  // namespace

TEST(a_device_with_rough_float32_gives_whole_blocks_and_the_optimum) {
    using enum smo::Formulation;
    const oracle::Data data(300, 4);
    const Kernel kernel = Kernel::rbf(2);
    Calls calls;
    const smo::GramSource source{[&](Indices /*stand_ins*/, smo::Origin /*origin*/,
                                     const smo::Tuning& tuning, smo::ThreadPool& /*pool*/) {
        const smo::DeviceSamples::Description description{
            .centre = std::vector<double>(data.columns),
            .lengths = std::vector<double>(data.rows, 8)};
        return std::make_unique<smo::DeviceGram>(std::make_unique<RoughDevice>(data, kernel, calls),
                                                 description, kernel, tuning);
    }};
    for (const smo::Formulation formulation : {c_svc, nu_svc, one_class, epsilon_svr, nu_svr}) {
        const smo::Parameters parameters{
            .formulation = formulation,
            .cache_megabytes = 0.01,
            .tuning = {.least_float32_cost = 0, .least_affordable_set = 160}};
        const smo::Fit fit = smo::fit(data.rows, data.labels, source, parameters);
        CHECK(fit.summary.status == smo::Status::converged);
        CHECK(fit.summary.short_cuts.has(smo::ShortCut::float32));
        CHECK(oracle::gap({data, kernel, parameters}, fit.expansion) <= fit.summary.kkt_gap + 1e-7);
    }
    CHECK(calls.partial_blocks == 0);
    CHECK(calls.holds > 0 && 2 * calls.holds < calls.products);
}
