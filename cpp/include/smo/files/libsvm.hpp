// Models to and from LIBSVM's format, which svm-predict and the Python package also read and write.
//
// The format does not say how many features a model takes, nor whether it counts them from 0 or
// from 1. So `columns` is the width of the rows that the model will be given, and `first_index` is
// the file's index for their column 0.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "smo/files/disk.hpp"
#include "smo/files/libsvm_reader.hpp"
#include "smo/files/libsvm_writer.hpp"
#include "smo/model/model.hpp"

namespace smo {

namespace detail {

/// `name` is what an error calls the text.
inline Model model_of_libsvm(std::string_view text, Index columns, Index first_index,
                             std::string_view name) try {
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
    refuse(name, " cannot be read: ", error.what());
}

}  // namespace detail

/// The model's labels() are in the file's order.
inline Model from_libsvm(std::string_view text, Index columns, Index first_index = 1) {
    return detail::model_of_libsvm(text, columns, first_index, "the model");
}

inline std::string to_libsvm(const Model& model, Index first_index = 1) try {
    require(first_index == 0 || first_index == 1, "first_index must be 0 or 1");
    return libsvm::format({model.expansion(), model.kernel(), model.labels()},
                          model.support_vectors(), first_index);
} catch (const InputError& error) {
    refuse("the model cannot be written in LIBSVM's format: ", error.what());
}

/// from_libsvm() of a file. Throws std::filesystem::filesystem_error if that cannot be read.
inline Model load_libsvm(const std::filesystem::path& path, Index columns, Index first_index = 1) {
    return detail::model_of_libsvm(disk::read(path), columns, first_index,
                                   "the model in " + disk::name_of(path));
}

/// An old file stays whole until the new one is on the disk, and hands on its permissions. Throws
/// std::filesystem::filesystem_error if writing fails.
inline void save_libsvm(const Model& model, const std::filesystem::path& path,
                        Index first_index = 1) {
    disk::replace(path, to_libsvm(model, first_index));
}

}  // namespace smo
