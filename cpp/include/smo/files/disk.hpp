// Whole files to and from the disk. Failures throw std::filesystem::filesystem_error.
//
// The Python package has a writer of its own, for what only it can or must do: stream an archive,
// and remove its draft from a signal handler, which a C++ library may not install.
#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace smo::disk {

namespace fs = std::filesystem;

namespace detail {

// C's files, because streams can neither be synced nor tell a failed read from the end.
struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Closer>;

#ifdef _WIN32
inline File open(const fs::path& path, bool writes) {
    return File(_wfopen(path.c_str(), writes ? L"wb" : L"rb"));
}
inline bool sync(const File& file) { return _commit(_fileno(file.get())) == 0; }
#else
inline File open(const fs::path& path, bool writes) {
    return File(std::fopen(path.c_str(), writes ? "wb" : "rb"));
}
inline bool sync(const File& file) { return fsync(fileno(file.get())) == 0; }
#endif

inline bool write(const File& file, std::string_view content) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    return std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
           std::fflush(file.get()) == 0;
}

inline fs::filesystem_error failure(const char* what, const fs::path& path) {
    const std::error_code cause(errno, std::generic_category());
    return {what, path, cause};
}

}  // namespace detail

/// For a message, in UTF-8: on Windows, path::string() fails beyond the user's code page.
inline std::string name_of(const fs::path& path) {
    const auto name = path.u8string();
    return {name.begin(), name.end()};
}

inline std::string read(const fs::path& path) {
    const detail::File file = detail::open(path, false);
    if (!file) throw detail::failure("cannot open", path);
    std::string content;
    std::array<char, 8192> block;
    while (std::feof(file.get()) == 0) {
        const std::size_t size = std::fread(block.data(), 1, block.size(), file.get());
        if (std::ferror(file.get()) != 0) throw detail::failure("cannot read", path);
        content.append(block.data(), size);
    }
    return content;
}

/// An old file stays whole until the new one is on the disk, and hands on its permissions. A pipe
/// or a device is written to instead.
inline void replace(const fs::path& path, std::string_view content) {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
        const detail::File file = detail::open(path, true);
        if (!file || !detail::write(file, content)) throw detail::failure("cannot write", path);
        return;
    }
    const fs::path target = fs::exists(old) ? fs::canonical(path) : fs::absolute(path);
    const fs::path draft =
        target.parent_path() / (".smo-" + std::to_string(std::random_device()()) + ".tmp");
    try {
        detail::File file = detail::open(draft, true);
        if (file && fs::exists(old)) fs::permissions(draft, old.permissions());
        if (!file || !detail::write(file, content) || !detail::sync(file))
            throw detail::failure("cannot write", path);
        file.reset();  // Windows cannot rename an open file.
        fs::rename(draft, target);
    } catch (...) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw;
    }
    // This puts the new name on the disk. That a folder cannot be opened or synced is no failure.
    if (const detail::File folder = detail::open(target.parent_path(), false)) detail::sync(folder);
}

}  // namespace smo::disk
