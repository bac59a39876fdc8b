// The few best of many scored positions, in one pass and in time linear in their number.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "smo/base/index.hpp"

namespace smo {

class Shortlist {
public:
    /// Keeps at most `size` positions, and none that scores `cutoff` or less.
    Shortlist(Index size, double cutoff) : size_(size), cutoff_(size > 0 ? cutoff : infinity) {
        entries_.reserve(2 * size);
    }

    [[nodiscard]] double cutoff() const { return cutoff_; }

    void offer(double score, Index position) {
        if (!(score > cutoff_)) return;
        entries_.emplace_back(score, position);
        if (std::ssize(entries_) == 2 * size_) prune();
    }

    /// The lowest score on the list, or the cutoff while it has room.
    double least() {
        if (std::ssize(entries_) > size_) prune();
        return cutoff_;
    }

    /// Calls take(position) for the best, in no particular order.
    template <class Take>
    void deliver(const Take& take) {
        least();
        for (const auto& entry : entries_) take(entry.second);
    }

private:
    void prune() {
        const auto last = entries_.begin() + size_ - 1;
        std::nth_element(entries_.begin(), last, entries_.end(),
                         [](const auto& a, const auto& b) { return a.first > b.first; });
        cutoff_ = last->first;
        entries_.resize(size_);
    }

    Index size_;
    double cutoff_;
    std::vector<std::pair<double, Index>> entries_;
};

}  // namespace smo
