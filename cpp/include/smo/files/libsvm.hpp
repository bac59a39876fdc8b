// Models to and from LIBSVM's format, which svm-predict and the Python package also read and write.
//
// The format does not say how many features a model takes, nor whether it counts them from 0 or
// from 1. So `columns` is the width of the rows that the model will be given, and `first_index` is
// the file's index for their column 0.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "smo/files/libsvm_reader.hpp"
#include "smo/files/libsvm_writer.hpp"
#include "smo/model/model.hpp"

namespace smo {

namespace detail {

/// Streams keep no cause of their own, but the calls beneath them leave one in errno.
inline std::filesystem::filesystem_error file_error(const char* what,
                                                    const std::filesystem::path& path) {
    return {what, path, std::error_code(errno, std::generic_category())};
}

}  // namespace detail

/// The model's labels() are in the file's order.
inline Model from_libsvm(std::string_view text, Index columns, Index first_index = 1) try {
    require(columns >= 1 && (first_index == 0 || first_index == 1),
            "columns must be positive, and first_index 0 or 1");
    libsvm::Contents file = libsvm::parse(text);
    if (!file.kernel) refuse("its kernel is precomputed");
    for (Index& index : file.indices) {
        require(index >= first_index, "it has index 0, so pass 0 as first_index");
        require(index - first_index < columns, "it has index ", index, ", which lies beyond ",
                columns, " columns");
        index -= first_index;
    }
    const Index size = file.expansion.size();
    const Csr<double, Index> vectors{file.values.data(), file.indices.data(), file.starts.data(),
                                     size, columns};
    if (file.labels.size() == 1) file.labels.push_back(file.labels[0]);  // For the empty class.
    return {std::move(file.expansion), *file.kernel, Table(vectors, index_range(0, size)),
            std::move(file.labels)};
} catch (const InputError& error) {
    refuse("the model cannot be read: ", error.what());
}

inline std::string to_libsvm(const Model& model, Index first_index = 1) try {
    require(first_index == 0 || first_index == 1, "first_index must be 0 or 1");
    return libsvm::format({model.expansion(), model.kernel(), model.labels()},
                          model.support_vectors(), first_index);
} catch (const InputError& error) {
    refuse("the model cannot be written in LIBSVM's format: ", error.what());
}

/// from_libsvm() of a file. Throws std::filesystem::filesystem_error if that cannot be opened.
inline Model load_libsvm(const std::filesystem::path& path, Index columns, Index first_index = 1) {
    const std::ifstream file(path, std::ios::binary);
    if (!file) throw detail::file_error("cannot open", path);
    std::ostringstream text;
    text << file.rdbuf();
    return from_libsvm(text.str(), columns, first_index);
}

/// An old file stays whole until the new one is complete, and hands on its permissions. Throws
/// std::filesystem::filesystem_error if writing fails.
inline void save_libsvm(const Model& model, const std::filesystem::path& path,
                        Index first_index = 1) {
    namespace fs = std::filesystem;
    const std::string text = to_libsvm(model, first_index);
    const fs::file_status old = fs::status(path);
    const auto write = [&](const fs::path& to) {
        std::ofstream file(to, std::ios::binary);
        if (file && fs::is_regular_file(old)) fs::permissions(to, old.permissions());
        file << text;
        file.close();
        if (!file) throw detail::file_error("cannot write", path);
    };
    if (fs::exists(old) && !fs::is_regular_file(old)) {  // A pipe or a device.
        write(path);
        return;
    }
    const fs::path target = fs::exists(old) ? fs::canonical(path) : path;
    const fs::path draft =
        target.parent_path() / (".smo-" + std::to_string(std::random_device()()) + ".tmp");
    try {
        write(draft);
        fs::rename(draft, target);
    } catch (...) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw;
    }
}

}  // namespace smo
