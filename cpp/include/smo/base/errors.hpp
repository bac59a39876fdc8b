// The engine's exceptions.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace smo {

/// The data or a parameter cannot be used; the message names the cause.
class InputError : public std::invalid_argument {
public:
    using std::invalid_argument::invalid_argument;
};

/// Throws an InputError whose message is `parts`, joined.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
    std::ostringstream message;
    (message << ... << parts);
    throw InputError(message.str());
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
    if (!condition) refuse(parts...);
}

}  // namespace smo
