#include <iostream>

#include "check.hpp"
#include "smo/simd/dispatch.hpp"

int main() {
    constexpr int skipped = 77;
    try {
        std::cout << "instruction set: " << smo::simd::instruction_set().name << '\n';
    } catch (const smo::InputError& error) {
        std::cout << error.what() << '\n';
        return skipped;
    }
    int failed = 0;
    for (const auto& [name, run] : check::tests()) {
        try {
            run();
        } catch (const std::exception& error) {
            std::cout << "FAILED " << name << ": " << error.what() << '\n';
            ++failed;
        }
    }
    std::cout << std::ssize(check::tests()) - failed << " passed, " << failed << " failed\n";
    return failed == 0 ? 0 : 1;
}
