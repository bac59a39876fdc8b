// What must hold of LIBSVM's reader on any text at all. The tests and the fuzzer share it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "check.hpp"
#include "smo/files/libsvm_reader.hpp"
#include "smo/files/libsvm_writer.hpp"

namespace any_text {

inline constexpr std::array<std::string_view, 4> sound = {
    "svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class 3\ntotal_sv 3\n"
    "rho 0.5 -1 2e-3\nlabel 7 -1 3\nprobA -1 -2 -3\nprobB 0 0.1 0.2\nnr_sv 1 1 1\nSV\n"
    "1 0.5 1:1 3:-2.5\n-1 2 2:1e-7\n-0.5 -2 1:3 2:4 4:5\n",
    "svm_type nu_svr\r\nkernel_type linear\r\nnr_class 2\r\ntotal_sv 2\r\nrho 1\r\nprobA 0.3\r\n"
    "SV\r\n+1 0:1 2:.5 \r\n-1 \r\n",
    "svm_type one_class\nkernel_type rbf\ngamma 2\nnr_class 2\ntotal_sv 1\nrho 1\nSV\n1 1:1\n",
    "svm_type nu_svc\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 2\n"
    "nr_sv 1 1\nSV\n1 0:4\n-1 0:9\n"};

inline constexpr smo::Index widest = smo::libsvm::greatest_whole + 1;

inline std::string rewritten(const smo::libsvm::Contents& file) {
    const smo::Csr<double, smo::Index> vectors{file.values.data(), file.indices.data(),
                                               file.starts.data(), std::ssize(file.starts) - 1,
                                               widest};
    return smo::libsvm::format(file, vectors, 0);
}

/// The text is refused; or its model can be written, and reads back the same. Returns whether it
/// was read.
inline bool is_read(std::string_view text) {
    std::optional<smo::libsvm::Contents> file;
    try {
        file = smo::libsvm::parse(text);
    } catch (const smo::InputError&) {
        return false;
    }
    if (file->labels.size() != 1) {
        const smo::libsvm::Contents again = smo::libsvm::parse(rewritten(*file));
        CHECK(again.values == file->values && again.indices == file->indices);
        CHECK(again.expansion.coefficients == file->expansion.coefficients);
        CHECK(rewritten(again) == rewritten(*file));
    }
    return true;
}

}  // namespace any_text
