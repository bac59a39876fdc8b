// Kernel values by sample, for all the problems on one set of samples: pairs of classes, targets,
// folds and values of C. Any number of threads may use it at once.
//
// The samples are divided into *parts*, usually the classes. What is kept is one sample's row of
// values against one part, so a pair of classes finds the rows within each class where another pair
// left them. Rows lie in pages of one size, and a page that has not been used lately makes way.
//
// A value is the same whenever it is computed, so what the store holds affects only the time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "smo/dual/gram.hpp"

namespace smo {

class KernelStore {
    struct Page;

public:
    static constexpr Index no_part = -1;

    /// Makes K[:, subset] ready.
    template <class T>
    using Source = std::function<std::unique_ptr<Columns<T>>(Indices subset)>;

    /// Of samples 0 to count - 1, some of which may be in no part. Up to `users` fetch at once.
    KernelStore(Index count, std::vector<std::vector<Index>> parts, Index budget_bytes, Index users)
        : parts_(std::move(parts)),
          part_of_(count, no_part),
          column_of_(count),
          packed_(parts_.size()) {
        Index all_bytes = 0;
        for (Index part = 0; part < std::ssize(parts_); ++part) {
            for (Index column = 0; column < width(part); ++column) {
                part_of_[parts_[part][column]] = part;
                column_of_[parts_[part][column]] = column;
            }
            page_bytes_ = std::max(page_bytes_, 2 * row_bytes<double>(part));
            all_bytes += count * row_bytes<double>(part);
        }
        most_pages_ = budget_bytes / page_bytes_;
        pages_a_chunk_ =
            std::max<Index>(1, std::min({chunk_bytes, all_bytes, budget_bytes}) / page_bytes_);
        greatest_fetch_ = std::clamp<Index>(most_pages_ / users, 1, long_fetch);
    }

    [[nodiscard]] Index part_of(Index sample) const { return part_of_[sample]; }
    [[nodiscard]] Index column_of(Index sample) const { return column_of_[sample]; }
    [[nodiscard]] Index width(Index part) const { return std::ssize(parts_[part]); }
    /// So many rows for each user fit the budget, however they lie in the pages.
    [[nodiscard]] Index greatest_fetch() const { return greatest_fetch_; }

    /// The memory that rows have been given.
    [[nodiscard]] Index bytes() const {
        const std::scoped_lock lock(mutex_);
        return std::ssize(pages_) * page_bytes_;
    }

    /// A part's samples, packed once for all who need them in the same precision.
    template <class T>
    std::shared_ptr<const Columns<T>> columns(Index part, const Source<T>& source) {
        Packed& packed = packed_[part];
        const std::scoped_lock lock(packed.mutex);
        using Pointer = std::shared_ptr<const Columns<T>>;
        if (const auto* kept = std::get_if<Pointer>(&packed.columns)) return *kept;
        packed.columns = std::monostate{};
        return packed.columns.template emplace<Pointer>(source(parts_[part]));
    }

    /// Rows that stay where they are while this lives.
    template <class T>
    class Lease {
    public:
        explicit Lease(KernelStore& store) : store_(store) {}
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease() {
            const std::scoped_lock lock(store_.mutex_);
            for (Page* page : pages_) --page->leases;
        }

        [[nodiscard]] std::span<T* const> rows() const { return rows_; }

    private:
        friend KernelStore;

        KernelStore& store_;
        std::vector<T*> rows_;
        std::vector<Page*> pages_;
    };

    /// Leases the rows of `samples` against a part. Those that are missing come from one call of
    /// compute(samples, out). Two threads may compute the same row, and neither waits.
    template <class T, class Compute>
    void fetch(Indices samples, Index part, Lease<T>& lease, const Compute& compute) {
        std::vector<Index> missing;
        lease.rows_.resize(samples.size());
        lease.pages_.reserve(samples.size());
        const auto shelf_of = [&](Index sample) -> Shelf& {
            return shelves_[{part_of(sample), part, precision_of<T>}];
        };
        const auto hold = [&](Index r, Slot slot) {
            ++slot.page->leases;
            slot.page->is_recent = true;
            lease.pages_.push_back(slot.page);
            lease.rows_[r] = reinterpret_cast<T*>(slot.row);
        };
        std::unique_lock lock(mutex_);
        for (Index r = 0; r < std::ssize(samples); ++r) {
            const auto& slots = shelf_of(samples[r]).slots;
            const auto found = slots.find(samples[r]);
            if (found == slots.end()) {
                missing.push_back(r);
            } else {
                hold(r, found->second);
            }
        }
        if (missing.empty()) return;
        std::vector<Slot> slots;
        for (const Index r : missing) {
            slots.push_back(claim(shelf_of(samples[r]), samples[r], row_bytes<T>(part)));
            hold(r, slots.back());
        }
        lock.unlock();
        compute(gather(samples, missing), gather(lease.rows_, missing).data());
        lock.lock();
        for (Index m = 0; m < std::ssize(missing); ++m)
            slots[m].page->shelf->slots.emplace(samples[missing[m]], slots[m]);
    }

    /// Frees the values between two parts, which no one is using or will need again.
    void drop(Index one, Index other) {
        const std::scoped_lock lock(mutex_);
        for (const Precision precision : precisions) {
            for (const Key& key : {Key{one, other, precision}, Key{other, one, precision}}) {
                const auto found = shelves_.find(key);
                if (found == shelves_.end()) continue;
                for (Page* page : found->second.pages) {
                    page->shelf = nullptr;
                    free_.push_back(page);
                }
                shelves_.erase(found);
            }
        }
    }

private:
    /// Memory is taken in pieces that are large enough for huge pages, as it is needed.
    static constexpr Index chunk_bytes = Index{16} << 20U;
    /// More rows at once are no faster to compute.
    static constexpr Index long_fetch = 384;

    struct Slot {
        Page* page;
        std::byte* row;
    };

    /// The rows of one part's samples against one part, in one precision.
    struct Shelf {
        std::unordered_map<Index, Slot> slots;  // By sample.
        std::vector<Page*> pages;               // Only the last may have room.
    };
    using Key = std::tuple<Index, Index, Precision>;

    struct Page {
        std::byte* memory = nullptr;
        Shelf* shelf = nullptr;
        std::vector<Index> samples = {};
        Index leases = 0;
        bool is_recent = false;
    };

    struct Packed {
        std::mutex mutex;
        std::variant<std::monostate, std::shared_ptr<const Columns<float>>,
                     std::shared_ptr<const Columns<double>>>
            columns;
    };

    /// The excess keeps rows whose length is a power of two out of each other's cache sets.
    template <class T>
    [[nodiscard]] Index row_bytes(Index part) const {
        return (row_stride(width(part)) + simd::padding) * Index{sizeof(T)};
    }

    Slot claim(Shelf& shelf, Index sample, Index bytes) {
        if (shelf.pages.empty() || std::ssize(shelf.pages.back()->samples) == page_bytes_ / bytes) {
            Page& fresh = unused_page();
            fresh.samples.clear();
            shelf.pages.push_back(&fresh);
            fresh.shelf = &shelf;
        }
        Page* page = shelf.pages.back();
        page->samples.push_back(sample);
        return {page, page->memory + (std::ssize(page->samples) - 1) * bytes};
    }

    Page& unused_page() {
        if (!free_.empty()) {
            Page& page = *free_.back();
            free_.pop_back();
            return page;
        }
        // A hand goes round the pages, and takes one that has not been used since it last came by.
        const Index count = std::ssize(pages_);
        for (Index turn = 0; count >= most_pages_ && turn < 2 * count; ++turn) {
            Page& page = pages_[hand_++ % count];
            if (page.leases > 0 || std::exchange(page.is_recent, false)) continue;
            evict(page);
            return page;
        }
        if (count % pages_a_chunk_ == 0) chunks_.emplace_back(pages_a_chunk_ * page_bytes_);
        return pages_.emplace_back(
            Page{chunks_.back().data() + count % pages_a_chunk_ * page_bytes_});
    }

    static void evict(Page& page) {
        if (page.shelf == nullptr) return;
        Shelf& shelf = *std::exchange(page.shelf, nullptr);
        for (const Index sample : page.samples) {
            const auto found = shelf.slots.find(sample);
            if (found != shelf.slots.end() && found->second.page == &page) shelf.slots.erase(found);
        }
        std::erase(shelf.pages, &page);
    }

    std::vector<std::vector<Index>> parts_;
    std::vector<Index> part_of_;    // By sample.
    std::vector<Index> column_of_;  // By sample.
    std::vector<Packed> packed_;    // By part.
    Index page_bytes_ = 1;
    Index most_pages_ = 0;
    Index pages_a_chunk_ = 1;
    Index greatest_fetch_ = 1;

    mutable std::mutex mutex_;  // For all below.
    std::map<Key, Shelf> shelves_;
    std::vector<Buffer<std::byte>> chunks_;
    std::deque<Page> pages_;
    std::vector<Page*> free_;
    Index hand_ = 0;
};

}  // namespace smo
