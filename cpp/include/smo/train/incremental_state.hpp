// What the caller of adapt() keeps from one update to the next.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "smo/train/assembly.hpp"

namespace smo {

/// One function's part in a Summary, and whether rows that are not support vectors can come and go
/// without changing it: it has converged, and a free variable holds its bias in place.
struct Standing {
    double gap = 0;
    double objective = 0;
    bool settled = false;

    /// Whether the function is still optimal after an update with that many new rows that violate
    /// its KKT conditions, and that many of its support vectors forgotten.
    [[nodiscard]] bool stands(Index violators, Index forgotten_support) const {
        return settled && violators == 0 && forgotten_support == 0;
    }
};

struct IncrementalState {
    Fit fit;
    std::vector<double> decisions;    ///< As Screened::decisions, for every row.
    std::vector<double> bounds;       ///< Bounds their rounding.
    std::vector<Standing> standings;  ///< For each function; none if only one class has weight.
};

/// A state's contents, with what screen() found of new rows appended. Rows keep their numbers; to
/// forget one, leave it in for this update with a weight of zero.
struct Earlier {
    const Expansion* expansion = nullptr;  ///< None for a first fit.
    std::span<const double> labels = {};   ///< Its classes, as the targets now name them.
    std::span<const double> decisions = {};
    std::span<const double> bounds = {};
    std::span<const Standing> standings = {};
    Index first_new = 0;  ///< The rows from here on are new.

    [[nodiscard]] bool has_solution() const { return expansion != nullptr && !standings.empty(); }

    /// Refuses a solution that cannot be of so many rows.
    void require_rows(Index count) const {
        expansion->validate();
        require(expansion->columns() == 1, "the earlier model has several columns");
        const Index size = count * expansion->rows();
        require(std::ssize(decisions) == size && std::ssize(bounds) == size &&
                    std::ssize(standings) == expansion->functions() &&
                    std::ranges::all_of(expansion->support, [&](Index row) { return row < count; }),
                "the earlier model does not fit the rows");
    }
};

}  // namespace smo
