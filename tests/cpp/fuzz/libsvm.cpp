// For libFuzzer, which `make fuzz` runs. It crashes on any exception that the checks let through.
#include <cstddef>
#include <cstdint>
#include <fstream>

#include "../any_text.hpp"

/// Starts the corpus in the working folder.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
    for (std::size_t k = 0; k < any_text::sound.size(); ++k)
        std::ofstream("sound-" + std::to_string(k), std::ios::binary) << any_text::sound[k];
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    any_text::is_read({reinterpret_cast<const char*>(data), size});
    return 0;
}
