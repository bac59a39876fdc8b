// Words and numbers of a text file, the same in every locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <version>

#include "smo/base/index.hpp"

namespace smo::text {

/// Removes the first line from `rest`, and returns it without its LF, CR or CR LF.
inline std::string_view take_line(std::string_view& rest) {
    const Index length =
        std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) - rest.begin();
    const std::string_view line = rest.substr(0, length);
    rest.remove_prefix(length);
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
    return line;
}

/// Removes the first word from `line`, and returns it. It is empty if none is left.
inline std::string_view take_word(std::string_view& line) {
    const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
    line.remove_prefix(std::ranges::find_if_not(line, is_blank) - line.begin());
    const std::string_view word =
        line.substr(0, std::ranges::find_if(line, is_blank) - line.begin());
    line.remove_prefix(word.size());
    return word;
}

/// For a message: short, and printable whatever the file holds.
inline std::string quoted(std::string_view word) {
    std::string shown(word.substr(0, 40));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    return "'" + shown + "'";
}

/// Digits after an optional sign, if they fit in 32 bits.
inline std::optional<int> whole_number(std::string_view word) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    int value = 0;
    const char* const begin = word.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
    const auto [end, error] = std::from_chars(begin, begin + word.size(), value);
    if (error != std::errc() || end != begin + word.size()) return std::nullopt;
    return value;
}

/// finite_number() by strtod, whose decimal point is the locale's. So it is shown none: "1.25e3"
/// becomes "125e1".
inline std::optional<double> finite_number_by_strtod(std::string_view word) {
    const std::size_t mark = word.find_first_of("eE");
    const auto exponent = mark == std::string_view::npos ? 0 : whole_number(word.substr(mark + 1));
    std::string digits(word.substr(0, mark));
    const std::size_t first = word.starts_with('-') || word.starts_with('+') ? 1 : 0;
    Index decimals = 0;
    if (const std::size_t point = digits.find('.'); point != std::string::npos) {
        digits.erase(point, 1);
        decimals = static_cast<Index>(digits.size() - point);
    }
    if (!exponent || digits.size() == first ||
        digits.find_first_not_of("0123456789", first) != std::string::npos) {
        return std::nullopt;
    }
    digits += 'e' + std::to_string(*exponent - decimals);
    const double value = std::strtod(digits.c_str(), nullptr);
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// The double nearest to a decimal number.
inline std::optional<double> finite_number(std::string_view word) {
#ifdef __cpp_lib_to_chars  // Apple's library cannot do this. It is several times faster.
    double value = 0;
    const char* const begin = word.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
    const auto [end, error] = std::from_chars(begin, begin + word.size(), value);
    if (error == std::errc() && end == begin + word.size() && std::isfinite(value)) return value;
#endif
    return finite_number_by_strtod(word);
}

/// Appends the fewest digits that read back as `value`.
template <class Number>
void append(std::string& out, Number value) {
    std::array<char, 32> digits;
    out.append(digits.data(),
               std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

}  // namespace smo::text
