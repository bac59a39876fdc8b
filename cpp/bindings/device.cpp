// Rows on a device, through the Python objects of smo/_device.
#include <algorithm>
#include <memory>

#include "glue.hpp"
#include "smo/kernel/device_gram.hpp"
#include "smo/train/session.hpp"

namespace smo::python {
namespace {

/// A Python object's method, whose result must be an array of that size.
template <class T, class... Arguments>
Array<T> array_from(const py::object& owner, const char* method, Index size,
                    const Arguments&... arguments) {
    auto result = call(owner.attr(method), arguments...).template cast<Array<T>>();
    require(result.size() == size, "the device gave a result of the wrong size");
    return result;
}

/// A `Subset` of smo/_device/gram.py.
template <class T>
class PythonSubset final : public Columns<T>, public HeldSubset {
public:
    PythonSubset(const py::object& gram, Indices subset) : size_(std::ssize(subset)) {
        const WithGil gil;
        subset_ = share(
            call(gram.attr("subset"), array_of(subset), precision_of<T> == Precision::float64));
    }

    void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
        const Index count = std::ssize(samples);
        const WithGil gil;
        const auto block = array_from<T>(*subset_, "rows", count * size_, array_of(samples));
        const T* values = block.data();
        const WithoutGil released;
        constexpr Cost copy_cost = 10 * sizeof(T);
        pool.run_ranges(count, copy_cost * static_cast<double>(size_), [&](Index begin, Index end) {
            for (Index r = begin; r < end; ++r) {
                std::copy_n(values + r * size_, size_, out[r]);
                std::fill(out[r] + size_, out[r] + round_up(size_, simd::padding), T{0});
            }
        });
    }

    void accumulate(Indices moved, std::span<const double> steps, std::span<double> errors,
                    ThreadPool& pool) const override {
        pool.monitor().checkpoint();
        const WithGil gil;
        const auto totals =
            array_from<T>(*subset_, "product", size_, array_of(moved), array_of(steps));
        const T* values = totals.data();
        for (Index j = 0; j < size_; ++j) errors[j] += values[j];
    }

private:
    Index size_;
    std::shared_ptr<py::object> subset_;
};

/// A `Gram` of smo/_device/gram.py.
class PythonSamples final : public DeviceSamples {
public:
    PythonSamples(py::object gram, Index width) : gram_(share(std::move(gram))), width_(width) {}

    [[nodiscard]] std::unique_ptr<Columns<float>> float_columns(Indices subset) const override {
        return std::make_unique<PythonSubset<float>>(*gram_, subset);
    }
    [[nodiscard]] std::unique_ptr<Columns<double>> double_columns(Indices subset) const override {
        return std::make_unique<PythonSubset<double>>(*gram_, subset);
    }
    [[nodiscard]] std::unique_ptr<HeldSubset> hold(Indices subset,
                                                   Precision precision) const override {
        if (precision == Precision::float32)
            return std::make_unique<PythonSubset<float>>(*gram_, subset);
        return std::make_unique<PythonSubset<double>>(*gram_, subset);
    }

    [[nodiscard]] std::vector<double> combine(Indices samples,
                                              std::span<const double> coefficients) const override {
        const WithGil gil;
        return vector_of(array_from<double>(*gram_, "combine", width_, array_of(samples),
                                            array_of(coefficients)));
    }

    [[nodiscard]] Matrix on_host() override {
        const WithGil gil;
        host_ = share(call(gram_->attr("on_host")));
        return host_->cast<const HeldMatrix&>().view;
    }

private:
    std::shared_ptr<py::object> gram_;
    Index width_;
    std::shared_ptr<py::object> host_;
};

/// open(stand-ins, whether the linear kernel's origin may move) returns a `Gram`.
GramSource source_on_device(py::object open, const Kernel& kernel) {
    return {[open = share(std::move(open)), kernel](Indices stand_ins, Origin origin,
                                                    const Tuning& tuning, ThreadPool& /*pool*/) {
        const WithGil gil;
        const py::object gram = call(*open, array_of(stand_ins), origin == Origin::movable);
        DeviceSamples::Description description{
            .centre = vector_of(gram.attr("centre").cast<Array<double>>()),
            .lengths = vector_of(gram.attr("lengths").cast<Array<double>>()),
            .expands = gram.attr("expands").cast<bool>()};
        auto samples = std::make_unique<PythonSamples>(gram, std::ssize(description.centre));
        const WithoutGil released;
        return std::make_unique<DeviceGram>(std::move(samples), std::move(description), kernel,
                                            tuning);
    }};
}

}  // namespace

void bind_device(py::module_& module) {
    py::class_<GramSource>(module, "GramSource").def_static("on_device", source_on_device);
}

}  // namespace smo::python
