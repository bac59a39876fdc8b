// A test framework of one page. A failed check ends its test, and the others still run.
#pragma once

#include <cmath>
#include <exception>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace check {

struct Test {
    const char* name;
    void (*run)();
};

inline std::vector<Test>& tests() {
    static std::vector<Test> all;
    return all;
}

inline bool enrol(Test test) noexcept {
    tests().push_back(test);
    return true;
}

template <class... Parts>
void expect(bool condition, int line, const Parts&... parts) {
    if (condition) return;
    std::ostringstream message;
    message.precision(17);
    ((message << "line " << line << ": ") << ... << parts);
    throw std::logic_error(message.str());
}

inline void near(double a, double b, double tolerance, int line) {
    expect(std::abs(a - b) <= tolerance, line, a, " is not within ", tolerance, " of ", b);
}

template <class Error, class Action>
void throws(std::string_view words, int line, const Action& action) {
    std::string message = "nothing";
    try {
        action();
    } catch (const Error& error) {
        message = error.what();
        if (message.find(words) != std::string::npos) return;
    }
    expect(false, line, "expected an error about '", words, "', got ", message);
}

}  // namespace check

#define TEST(name)                                                   \
    static void name();                                              \
    static const bool name##_enrolled = check::enrol({#name, name}); \
    static void name()
#define CHECK(...) check::expect((__VA_ARGS__), __LINE__, #__VA_ARGS__)
#define CHECK_NEAR(a, b, tolerance) check::near(a, b, tolerance, __LINE__)
#define CHECK_THROWS(Error, words, ...) \
    check::throws<Error>(words, __LINE__, [&] { static_cast<void>(__VA_ARGS__); })
