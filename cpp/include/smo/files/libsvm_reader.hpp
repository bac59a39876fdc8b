// Reads a model in LIBSVM's format, in time and memory that are in proportion to the text, whatever
// counts it claims.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "smo/files/libsvm_format.hpp"
#include "smo/files/text.hpp"

namespace smo::libsvm {

namespace detail {

/// The lines before "SV". Those that no one asks for, such as noise estimates, are ignored.
class Header {
public:
    /// Takes them from `rest`, and counts them in `line_number`.
    Header(std::string_view& rest, Index& line_number) {
        while (true) {
            require(!rest.empty(), "it ends before its support vectors");
            std::string_view line = text::take_line(rest);
            ++line_number;
            const std::string_view key = text::take_word(line);
            if (key == "SV") return;
            if (key.empty()) continue;
            if (!lines_.emplace(key, line).second)
                refuse("it has two ", text::quoted(key), " lines");
        }
    }

    [[nodiscard]] bool has(std::string_view key) const { return lines_.contains(key); }

    template <class Number>
    [[nodiscard]] std::vector<Number> numbers(std::string_view key, Index count) const {
        constexpr bool is_whole = std::is_same_v<Number, int>;
        std::vector<Number> values;
        for (const std::string_view word : words(key, count)) {
            const std::optional<double> value =
                is_whole ? std::optional<double>(text::whole_number(word))
                         : text::finite_number(word);
            if (!value) {
                refuse("its ", key, " ", text::quoted(word), " is not a ",
                       is_whole ? "32-bit whole" : "finite", " number");
            }
            values.push_back(static_cast<Number>(*value));
        }
        return values;
    }

    template <class Number>
    [[nodiscard]] Number number(std::string_view key) const {
        return numbers<Number>(key, 1)[0];
    }

    /// The place of the line's one word among `choices`.
    [[nodiscard]] Index choice(std::string_view key,
                               std::span<const std::string_view> choices) const {
        const std::string_view word = words(key, 1)[0];
        const auto found = std::ranges::find(choices, word);
        require(found != choices.end(), "its ", key, " ", text::quoted(word), " is unknown");
        return found - choices.begin();
    }

private:
    [[nodiscard]] std::vector<std::string_view> words(std::string_view key, Index count) const {
        std::vector<std::string_view> found;
        std::string_view line = has(key) ? lines_.at(key) : "";
        for (auto word = text::take_word(line); !word.empty(); word = text::take_word(line))
            found.push_back(word);
        require(std::ssize(found) == count, "its '", key, "' line is missing, or does not have ",
                count, " value(s)");
        return found;
    }

    std::map<std::string_view, std::string_view> lines_;
};

inline std::optional<Kernel> read_kernel(const Header& header) {
    const Index type = header.choice("kernel_type", kernel_types);
    if (kernel_types[type] == "precomputed") return std::nullopt;
    Kernel kernel{.kind = static_cast<Kernel::Kind>(type)};
    for_each_parameter(kernel, [&]<class Number>(std::string_view key, Number& member) {
        member = header.number<Number>(key);
    });
    kernel.validate(0);
    return kernel;
}

inline void read_intercepts(const Header& header, Expansion& expansion) {
    for (const double rho : header.numbers<double>("rho", expansion.functions()))
        expansion.intercepts.push_back(-rho);
}

inline void read_classes(const Header& header, Description& model) {
    Expansion& expansion = model.expansion;
    const int classes = header.number<int>("nr_class");
    require(classes >= 1 && classes <= most_classes, "its nr_class is not from 1 to ",
            most_classes);
    const std::vector<int> labels = header.numbers<int>("label", classes);
    const std::vector<int> sizes = header.numbers<int>("nr_sv", classes);
    require(std::ssize(std::set(labels.begin(), labels.end())) == classes, "it has a label twice");
    model.labels.assign(labels.begin(), labels.end());
    expansion.class_sizes.assign(sizes.begin(), sizes.end());
    if (classes == 1) {
        require(sizes[0] == 0, "it has support vectors, and only one class");
        expansion.class_sizes.push_back(0);
        expansion.intercepts = {1};
        return;
    }
    read_intercepts(header, expansion);
    if (!header.has("probA") && !header.has("probB")) return;
    const std::vector<double> slopes = header.numbers<double>("probA", expansion.functions());
    const std::vector<double> offsets = header.numbers<double>("probB", expansion.functions());
    for (Index f = 0; f < expansion.functions(); ++f)
        expansion.sigmoids.push_back({slopes[f], offsets[f]});
}

/// Appends the rest of a support vector's line as a row.
inline void read_entries(std::string_view line, Index line_number, Contents& contents) {
    int previous = -1;
    for (auto word = text::take_word(line); !word.empty(); word = text::take_word(line)) {
        const std::size_t colon = std::min(word.find(':'), word.size() - 1);
        const std::optional<int> index = text::whole_number(word.substr(0, colon));
        const std::optional<double> value = text::finite_number(word.substr(colon + 1));
        if (!index || !value) {
            refuse("line ", line_number, ": expected index:value with a finite value, got ",
                   text::quoted(word));
        }
        require(*index > previous, "line ", line_number,
                ": the indices must rise, and not be negative");
        previous = *index;
        contents.indices.push_back(*index);
        contents.values.push_back(*value);
    }
    contents.starts.push_back(std::ssize(contents.values));
}

/// Returns the coefficients, vector by vector.
inline std::vector<double> read_vectors(std::string_view rest, Index line_number,
                                        Contents& contents) {
    const auto entries = std::ranges::count(rest, ':');
    contents.values.reserve(entries);
    contents.indices.reserve(entries);
    std::vector<double> coefficients;
    while (!rest.empty()) {
        std::string_view line = text::take_line(rest);
        ++line_number;
        if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
        for (Index r = 0; r < contents.expansion.rows(); ++r) {
            const std::optional<double> value = text::finite_number(text::take_word(line));
            if (!value) {
                refuse("line ", line_number, ": expected ", contents.expansion.rows(),
                       " finite coefficient(s)");
            }
            coefficients.push_back(*value);
        }
        read_entries(line, line_number, contents);
    }
    return coefficients;
}

/// For a precomputed kernel, a support vector's one entry names a training row.
inline void take_serial_numbers(Contents& contents) {
    for (Index s = 0; s < contents.expansion.size(); ++s) {
        const bool is_alone = contents.starts[s + 1] == s + 1 && contents.indices[s] == 0;
        const double serial = is_alone ? contents.values[s] : 0;
        require(serial >= 1 && serial <= greatest_whole && serial == std::floor(serial),
                "each support vector of a precomputed kernel must be '0:serial'");
        contents.expansion.support[s] = static_cast<Index>(serial) - 1;
    }
    contents.values.clear();
    contents.indices.clear();
    contents.starts = {0};
}

}  // namespace detail

inline Contents parse(std::string_view rest) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
    Index line_number = 0;
    const detail::Header header(rest, line_number);
    // A number that has lost its last digits is still a number.
    require(rest.empty() || rest.ends_with('\n') || rest.ends_with('\r'),
            "it is cut short: its last line has no end");

    Contents contents;
    Expansion& expansion = contents.expansion;
    expansion.formulation = static_cast<Formulation>(header.choice("svm_type", svm_types));
    contents.kernel = detail::read_kernel(header);
    const Index size = header.number<int>("total_sv");
    if (is_classifier(expansion.formulation)) {
        detail::read_classes(header, contents);
    } else {
        expansion.class_sizes = {size};
        detail::read_intercepts(header, expansion);
    }

    const std::vector<double> by_vector = detail::read_vectors(rest, line_number, contents);
    const Index found = std::ssize(contents.starts) - 1;
    require(found == size, "it is cut short or padded: it should end after ", size,
            " support vectors, and has ", found);
    expansion.support = index_range(0, size);
    expansion.coefficients.reserve(by_vector.size());
    for (Index r = 0; r < expansion.rows(); ++r) {
        for (Index s = 0; s < size; ++s)
            expansion.coefficients.push_back(by_vector[s * expansion.rows() + r]);
    }
    if (!contents.kernel) detail::take_serial_numbers(contents);
    expansion.validate();
    return contents;
}

}  // namespace smo::libsvm
