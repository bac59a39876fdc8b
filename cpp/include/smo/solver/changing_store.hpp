// A KernelStore whose samples come and go between the times when it is fetched from.
//
// Rows have spare room for columns. When a part has used up its own, or the samples get new
// numbers, the rows move to a new store. Nothing stays of a sample that has been forgotten.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "smo/solver/kernel_store.hpp"

namespace smo {

class ChangingStore final : public KernelStore {
public:
    /// Each part has room for as many more samples as `coming` says, if that is not empty, and
    /// some to spare.
    ChangingStore(Index count, const Parts& parts, Index budget_bytes, Index users,
                  Indices coming = {})
        : KernelStore(StoreLayout(count, parts, spare_room(parts, coming)), budget_bytes, users,
                      true) {}

    /// Overwrites the rows and columns of these samples.
    void forget(Indices samples) {
        Parts columns(layout_.part_count());
        Parts leaving(layout_.part_count());
        for (const Index sample : samples) {
            if (!layout_.has(sample)) continue;
            columns[layout_.part_of(sample)].push_back(layout_.column_of(sample));
            leaving[layout_.part_of(sample)].push_back(sample);
            layout_.remove(sample);
        }
        for (std::vector<Index>& part : leaving) std::ranges::sort(part);
        for (auto& [key, shelf] : shelves_) {
            const Indices rows = leaving[key.row_part];
            const Indices holes = columns[key.column_part];
            if (rows.empty() && holes.empty()) continue;
            for (const Index sample : rows) shelf.slots.erase(sample);
            const Index room = layout_.room(key.column_part);
            with_type(key.precision, [&, &shelf = shelf]<class T>(T zero) {
                RowPages::for_each_row(shelf, [&](Index sample, std::byte* bytes) {
                    T* row = reinterpret_cast<T*>(bytes);
                    if (!layout_.has(sample) && std::ranges::binary_search(rows, sample))
                        std::fill_n(row, room, zero);
                    for (const Index column : holes) row[column] = zero;
                });
            });
        }
    }

    /// Adds samples to the parts, which must have the vacancies, and gives the rows that are kept
    /// their values against them.
    void admit(const Gram& gram, const Parts& arriving, ThreadPool& pool) {
        std::vector<std::vector<const Shelved*>> by_part(arriving.size());
        for (const Shelved& entry : shelves_) by_part[entry.first.column_part].push_back(&entry);
        Index count = 0;
        for (Index p = 0; p < std::ssize(arriving); ++p) {
            for (const Index sample : arriving[p]) layout_.add(sample, p);
            count += std::ssize(arriving[p]);
        }
        const Cost cost = gram.traits().concurrent ? gram.accumulate_cost(count, gram.size()) : 0;
        pool.run(std::ssize(arriving), cost, [&](Index p) {
            extend<float>(gram, by_part[p], arriving[p], pool);
            extend<double>(gram, by_part[p], arriving[p], pool);
        });
    }

    /// Takes the rows of the samples that are `wanted` from a store that has all the samples of
    /// this one, in the same parts. Sample k here is sample earlier[k] there.
    void take_rows(std::unique_ptr<ChangingStore> from, Indices earlier,
                   std::span<const char> wanted) {
        std::vector<Index> now(from->layout_.count(), StoreLayout::none);
        Parts sources(layout_.part_count());  // Each column's place there.
        for (Index p = 0; p < layout_.part_count(); ++p) {
            for (const Index sample : layout_.samples(p)) {
                if (wanted[sample] != 0) now[earlier[sample]] = sample;
                sources[p].push_back(from->layout_.column_of(earlier[sample]));
            }
        }
        std::map<const RowPages::Shelf*, Key> keys;
        for (const auto& [key, shelf] : from->shelves_) keys.emplace(&shelf, key);
        from->pages_->drain([&](const RowPages::Page& page) {
            for (const Index was : page.samples) {
                const auto found = page.shelf->slots.find(was);
                if (now[was] == StoreLayout::none || found == page.shelf->slots.end() ||
                    found->second.page != &page)
                    continue;
                const Key key = keys.at(page.shelf);
                copy_row(key, now[was], found->second.row, sources[key.column_part]);
            }
        });
    }

    /// The sum of the sizes of all the values, for tests.
    [[nodiscard]] double total() const {
        double sum = 0;
        for (const auto& [key, shelf] : shelves_) {
            const Index size = layout_.width(key.column_part);
            with_type(key.precision, [&, &shelf = shelf]<class T>(T /*zero*/) {
                RowPages::for_each_row(shelf, [&](Index /*sample*/, const std::byte* row) {
                    for (const T value : std::span(reinterpret_cast<const T*>(row), size))
                        sum += std::abs(value);
                });
            });
        }
        return sum;
    }

private:
    using Shelved = std::pair<const Key, RowPages::Shelf>;

    static std::vector<Index> spare_room(const Parts& parts, Indices coming) {
        constexpr Index spare_part = 16;
        constexpr Index later_batches = 4;
        std::vector<Index> spare;
        for (Index p = 0; p < std::ssize(parts); ++p) {
            const Index more = coming.empty() ? 0 : coming[p];
            const Index size = std::ssize(parts[p]) + more;
            // A part that grows fast would otherwise move all the rows with every batch.
            spare.push_back(more +
                            std::max(size / spare_part, std::min(size, later_batches * more)) + 1);
        }
        return spare;
    }

    /// Calls action(a zero of that precision).
    template <class Action>
    static void with_type(Precision precision, const Action& action) {
        precision == Precision::float32 ? action(0.0F) : action(0.0);
    }

    void copy_row(Key key, Index sample, const std::byte* from, Indices columns) {
        RowPages::Shelf& to = shelf(key);
        if (to.slots.contains(sample)) return;
        const RowPages::Slot slot = pages_->claim(to, sample);
        to.slots.emplace(sample, slot);
        with_type(key.precision, [&]<class T>(T /*zero*/) {
            T* row = reinterpret_cast<T*>(slot.row);
            std::ranges::transform(columns, row,
                                   [values = reinterpret_cast<const T*>(from)](Index column) {
                                       return values[column];
                                   });
            blank(row, key.column_part);
        });
    }

    /// Of the rows on some shelves, to samples that have just got their columns in those.
    template <class T>
    void extend(const Gram& gram, std::span<const Shelved* const> shelves, Indices arriving,
                ThreadPool& pool) const {
        if (arriving.empty()) return;
        std::vector<Index> samples;
        std::vector<T*> rows;
        for (const Shelved* entry : shelves) {
            if (entry->first.precision != precision_of<T>) continue;
            for (const auto& [sample, slot] : entry->second.slots) {
                samples.push_back(sample);
                rows.push_back(reinterpret_cast<T*>(slot.row));
            }
        }
        if (samples.empty()) return;
        std::vector<Index> columns;
        for (const Index sample : arriving) columns.push_back(layout_.column_of(sample));
        const auto fresh = gram.columns<T>(arriving, pool);
        const RowBuffer<T> values(long_fetch, row_stride(std::ssize(arriving)));
        for (Index first = 0; first < std::ssize(samples); first += long_fetch) {
            const Index count = std::min(long_fetch, std::ssize(samples) - first);
            fresh->rows(Indices(samples).subspan(first, count), values.rows(), pool);
            for (Index r = 0; r < count; ++r) {
                for (Index j = 0; j < std::ssize(columns); ++j)
                    rows[first + r][columns[j]] = values[r][j];
            }
        }
    }
};

}  // namespace smo
