// Where each sample's values are in the rows of a KernelStore.
//
// The samples are divided into *parts*, usually the classes, and each has a column in its part. A
// sample that leaves makes its column a *hole*, which the next to arrive in that part fills.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "smo/dual/gram.hpp"

namespace smo {

using Parts = std::vector<std::vector<Index>>;

class StoreLayout {
public:
    static constexpr Index none = -1;

    /// Of samples 0 to count - 1, some of which may be in no part. Each part has room for as many
    /// more as `spare` says, if that is not empty.
    StoreLayout(Index count, Parts parts, Indices spare = {})
        : samples_(std::move(parts)),
          holes_(samples_.size()),
          part_of_(count, none),
          column_of_(count) {
        for (Index p = 0; p < part_count(); ++p) {
            rooms_.push_back(row_stride(width(p) + (spare.empty() ? 0 : spare[p])));
            for (Index column = 0; column < width(p); ++column) {
                part_of_[samples_[p][column]] = p;
                column_of_[samples_[p][column]] = column;
            }
        }
    }

    [[nodiscard]] Index count() const { return std::ssize(part_of_); }
    [[nodiscard]] Index part_count() const { return std::ssize(samples_); }
    [[nodiscard]] bool has(Index sample) const {
        return sample >= 0 && sample < count() && part_of_[sample] != none;
    }
    [[nodiscard]] Index part_of(Index sample) const { return part_of_[sample]; }
    [[nodiscard]] Index column_of(Index sample) const { return column_of_[sample]; }

    /// By column; none in a hole.
    [[nodiscard]] const std::vector<Index>& samples(Index part) const { return samples_[part]; }
    [[nodiscard]] Indices holes(Index part) const { return holes_[part]; }
    /// The columns in use, holes among them.
    [[nodiscard]] Index width(Index part) const { return std::ssize(samples_[part]); }
    /// The columns that a row has room for.
    [[nodiscard]] Index room(Index part) const { return rooms_[part]; }
    [[nodiscard]] Index vacancies(Index part) const {
        return room(part) - width(part) + std::ssize(holes(part));
    }

    void remove(Index sample) {
        const Index part = std::exchange(part_of_[sample], none);
        samples_[part][column_of_[sample]] = none;
        holes_[part].push_back(column_of_[sample]);
    }

    /// The part must have a vacancy.
    void add(Index sample, Index part) {
        part_of_.resize(std::max(count(), sample + 1), none);
        column_of_.resize(part_of_.size());
        if (holes_[part].empty()) {
            holes_[part].push_back(width(part));
            samples_[part].push_back(none);
        }
        part_of_[sample] = part;
        column_of_[sample] = holes_[part].back();
        holes_[part].pop_back();
        samples_[part][column_of_[sample]] = sample;
    }

private:
    Parts samples_;
    Parts holes_;
    std::vector<Index> rooms_;
    std::vector<Index> part_of_;    // By sample.
    std::vector<Index> column_of_;  // By sample.
};

}  // namespace smo
