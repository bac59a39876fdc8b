// The kernel values that one update leaves for the next.
//
// Each update has a Gram of its own, on rows that keep their numbers. The store and the packed
// samples go on only while those Grams compute an old value in the same way, bit for bit, and bound
// it alike: a KeptPrecedent sees to that, and they are dropped if the encoding or a rounding
// changes all the same.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "smo/kernel/narrowed_gram.hpp"
#include "smo/model/expansion.hpp"
#include "smo/solver/cached_gram.hpp"
#include "smo/solver/changing_store.hpp"
#include "smo/train/examples.hpp"
#include "smo/train/kept_precedent.hpp"

namespace smo {

/// For one update at a time. Clear it when the kernel changes.
class KeptKernel {
public:
    void clear() { *this = {}; }

    /// Overwrites all that involves these rows, which may never have weight again.
    void forget(Indices rows) {
        precedent_.forget(rows);
        forget_values(rows);
    }

    /// From now on row k is the one that was rows[k]. Those left out must have been forgotten.
    void renumber(Indices rows) {
        const auto is_known = [&](Index i) { return i >= 0 && i < std::ssize(is_support_); };
        precedent_.drop_records();
        if (!store_) return;
        // Rows that came since the last update are not in the store yet.
        const std::vector<Index> known(rows.begin(), std::ranges::find_if_not(rows, is_known));
        for (std::vector<double>& roundings : roundings_) roundings = gather(roundings, known);
        is_support_ = gather(is_support_, known);
        move_store(known, {});
    }

    [[nodiscard]] const ChangingStore* store() const { return store_.get(); }

    /// The parts of a composite kernel have Grams of their own, and the linear one has weights.
    static bool suits(const Kernel& kernel) {
        return !kernel.is_composite() && kernel.kind != Kernel::Kind::linear;
    }

    /// For the Gram of the next update, under a kernel that suits().
    Precedent precedent(const Matrix& data, const Kernel& kernel, const Tuning& tuning) {
        if (precedent_.revise(data, kernel, tuning)) drop_store();
        return precedent_.get();
    }

    /// The store, brought up to date with the examples; or null if it would not pay. `is_exact`
    /// says that the Gram's values are by definition what a function returned. Rows without weight
    /// stay in it until take_back(), so that their terms can be withdrawn. The Gram may be replaced
    /// by the one that the store's values are of.
    KernelStore* lend(std::shared_ptr<const Gram>& shared, const Examples& examples,
                      const Parameters& parameters, const Expansion& earlier, bool is_exact,
                      ThreadPool& pool) {
        const std::shared_ptr<const Gram> plain = shared;
        const Gram& gram = *plain;
        // The working sets of many pairs are small, and their rows many.
        const Index cache = parameters.cache_bytes();
        const Index budget = examples.classes() > 2 ? cache / 8 * 7 : whole_share(cache);
        const bool narrows = !is_exact && NarrowedGram::suits(gram);
        // A narrowed value that finds no room costs twice as much as without a store. Pairs make
        // way for each other, but a single problem that overflows gives up its rows.
        const Index most_bytes = examples.classes() > 2 ? budget + budget / 2 : budget;
        if (!suits_store(gram, parameters.tuning) ||
            (narrows && needed_bytes(gram, examples, parameters, earlier) > most_bytes) ||
            !likely_rows_fit(budget, examples.pair_sizes().greatest, gram, parameters.tuning)) {
            drop_store();
            return nullptr;
        }
        // Nor would an update that stays the only one get back what narrowing costs.
        if (narrows && !std::exchange(has_updated_, true)) return nullptr;
        const auto narrowed = narrows ? std::make_shared<const NarrowedGram>(plain) : nullptr;
        if (narrows) shared = narrowed;
        note_support(earlier.support, gram.size());
        if (std::exchange(users_, pool.threads()) != pool.threads()) drop_store();
        const Parts parts = examples.parts();
        const std::optional<Parts> arriving =
            store_ && store_->budget() == budget ? arrivals(parts, gram.size()) : std::nullopt;
        if (arriving && narrows == narrows_ && (is_exact || computes_alike(gram))) {
            make_room(*arriving);
            store_->admit(*shared, *arriving, pool);
        } else {
            drop_store();
            store_ =
                std::make_unique<ChangingStore>(gram.size(), support_first(parts), budget, users_);
        }
        panels_.resize(parts.size());
        for (Index p = 0; narrows && p < std::ssize(parts); ++p) {
            store_->set_source(p,
                               [narrowed, &kept = panels_[p]](Indices part, ThreadPool& threads) {
                                   return narrowed->narrowed_in(kept, part, threads);
                               });
        }
        narrows_ = narrows;
        encoding_ = gram.encoding();
        for (const Precision precision : precisions)
            roundings_[static_cast<int>(precision)] = gram.rounding(precision);
        return store_.get();
    }

    /// Before the Gram goes. `support` is that of the new model.
    void take_back(const Examples& examples, Indices support) {
        if (!store_) return;
        store_->drop_columns();
        note_support(support, std::ssize(is_support_));
        std::vector<Index> leaving = index_range(0, std::ssize(is_support_));
        std::erase_if(leaving, [&](Index i) { return examples.weight(i) > 0; });
        forget_values(leaving);
    }

private:
    void forget_values(Indices rows) {
        if (store_) store_->forget(rows);
        for (PackedPanels& part : panels_)
            part.wipe([&](Index i) { return !store_->layout().has(i); });
        for (std::vector<double>& roundings : roundings_) {
            for (const Index i : rows) {
                if (i >= 0 && i < std::ssize(roundings)) roundings[i] = 0;
            }
        }
    }

    void drop_store() {
        store_ = nullptr;
        panels_.clear();
    }

    /// About what the rows of the free support vectors take.
    static Index needed_bytes(const Gram& gram, const Examples& examples,
                              const Parameters& parameters, const Expansion& earlier) {
        const double c = parameters.formulation == Formulation::one_class ? 1 : parameters.c;
        const bool has_parts = examples.classes() > 2;
        Index rows = 0;
        for (Index s = 0; s < earlier.size(); ++s) {
            Index pairs = 0;
            for (Index r = 0; r < earlier.rows(); ++r) {
                const double size = std::abs(earlier.coefficients[r * earlier.size() + s]);
                pairs += size > 0 && size < c * examples.weight(earlier.support[s]) ? 1 : 0;
            }
            rows += has_parts && pairs > 0 ? pairs + 1 : pairs;
        }
        // Small problems on sparse rows are solved in float64.
        const bool is_wide = !gram.traits().shares_loads &&
                             examples.pair_sizes().least <= parameters.tuning.small_block;
        return rows * (examples.count() / (has_parts ? examples.classes() : 1)) *
               value_bytes(is_wide ? Precision::float64 : Precision::float32);
    }

    void note_support(Indices support, Index count) {
        is_support_.assign(count, 0);
        for (const Index i : support) {
            if (i >= 0 && i < count) is_support_[i] = 1;
        }
    }

    /// Working sets gather most of their values from the columns of support vectors, and so read
    /// only the start of each row.
    [[nodiscard]] Parts support_first(Parts parts) const {
        for (std::vector<Index>& part : parts)
            std::ranges::stable_partition(part, [&](Index i) { return is_support_[i] != 0; });
        return parts;
    }

    /// The samples that the store lacks; nothing if it has one in another part, or too many.
    [[nodiscard]] std::optional<Parts> arrivals(const Parts& parts, Index count) const {
        const StoreLayout& layout = store_->layout();
        if (std::ssize(parts) != layout.part_count() || count < layout.count()) return std::nullopt;
        Parts arriving(parts.size());
        for (Index p = 0; p < std::ssize(parts); ++p) {
            for (const Index i : parts[p]) {
                if (!layout.has(i)) arriving[p].push_back(i);
                if (layout.has(i) && layout.part_of(i) != p) return std::nullopt;
            }
        }
        return arriving;
    }

    void make_room(const Parts& arriving) {
        std::vector<Index> coming;
        bool fits = true;
        for (Index p = 0; p < std::ssize(arriving); ++p) {
            coming.push_back(std::ssize(arriving[p]));
            fits = fits && coming[p] <= store_->layout().vacancies(p);
        }
        if (!fits) move_store(index_range(0, std::ssize(is_support_)), coming);
    }

    /// Row k was row earlier[k]. Only the support vectors keep their rows of values.
    void move_store(Indices earlier, Indices coming) {
        const StoreLayout& layout = store_->layout();
        Parts parts(layout.part_count());
        for (Index k = 0; k < std::ssize(earlier); ++k) {
            if (layout.has(earlier[k])) parts[layout.part_of(earlier[k])].push_back(k);
        }
        std::unique_ptr<ChangingStore> old = std::move(store_);
        panels_.clear();
        auto moved = std::make_unique<ChangingStore>(std::ssize(earlier), support_first(parts),
                                                     old->budget(), users_, coming);
        moved->take_rows(std::move(old), earlier, is_support_);
        store_ = std::move(moved);
    }

    [[nodiscard]] bool computes_alike(const Gram& gram) const {
        const auto is_alike = [&](Index i) {
            return !store_->layout().has(i) ||
                   std::ranges::all_of(precisions, [&](Precision precision) {
                       return gram.rounding(precision)[i] ==
                              roundings_[static_cast<int>(precision)][i];
                   });
        };
        return gram.encoding() == encoding_ &&
               std::ranges::all_of(index_range(0, store_->layout().count()), is_alike);
    }

    std::unique_ptr<ChangingStore> store_;
    bool has_updated_ = false;
    Index users_ = 1;
    std::vector<char> is_support_;      // By row, as of the last update.
    std::vector<PackedPanels> panels_;  // By part; none without a store.
    KeptPrecedent precedent_;
    bool narrows_ = false;
    std::vector<double> encoding_;
    std::array<std::vector<double>, precisions.size()> roundings_;
};

}  // namespace smo
