// How much work has gone by since the gap last halved: the sign of a method that crawls.
#pragma once

#include "smo/base/index.hpp"

namespace smo {

class Halving {
public:
    void count(double gap, double work) {
        if (gap < marked_gap_ / 2) restart(gap);
        work_ += work;
    }

    void restart(double gap = infinity) {
        marked_gap_ = gap;
        work_ = 0;
    }

    [[nodiscard]] double marked_gap() const { return marked_gap_; }
    [[nodiscard]] double work() const { return work_; }

private:
    double marked_gap_ = infinity;
    double work_ = 0;
};

}  // namespace smo
