// Rows of many lengths in pages of one size, within a budget. For one thread at a time.
//
// Rows that have one length, and are freed together, share a *shelf*, and a page holds rows of only
// one shelf. When the budget is spent, a page makes way: the last that was set aside, or else one
// that has not been used lately. That is found at random, because rounds, folds and updates go
// through their rows in a cycle, in which the oldest is needed next.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "smo/base/buffer.hpp"
#include "smo/base/random.hpp"

namespace smo {

class RowPages {
public:
    struct Page;

    struct Slot {
        Page* page;
        std::byte* row;
    };

    struct Shelf {
        Index row_bytes = 0;
        std::unordered_map<Index, Slot> slots = {};  ///< The rows that are complete, by sample.
        std::vector<Page*> pages = {};               ///< Only the last may have room.
    };

    struct Page {
        std::byte* memory = nullptr;
        Shelf* shelf = nullptr;
        std::vector<Index> samples = {};  ///< Of its rows, complete or not.
        Index leases = 0;                 ///< While there are any, it does not make way.
        bool is_recent = false;
        /// Its place among those set aside, which counts only until it is used again.
        std::optional<std::list<Page*>::iterator> aside = {};
    };

    /// `most_bytes` is all that the rows could ever take. If `wipes`, nothing stays of a row that
    /// has made way.
    RowPages(Index page_bytes, Index budget_bytes, Index most_bytes, bool wipes)
        : page_bytes_(page_bytes),
          most_pages_(budget_bytes / page_bytes),
          pages_a_chunk_(
              std::max<Index>(1, std::min({chunk_bytes, most_bytes, budget_bytes}) / page_bytes)),
          wipes_(wipes) {
        // An allocator keeps freed memory apart for each thread. If the threads that fetch took the
        // chunks, store after store would each leave some with another of them.
        const Index early = std::min({early_bytes, most_bytes, budget_bytes}) / page_bytes;
        while (std::ssize(chunks_) * pages_a_chunk_ < early) add_chunk();
    }

    [[nodiscard]] Index bytes() const { return std::ssize(pages_) * page_bytes_; }

    /// Room for a sample's row. It goes over the budget only if every page is leased.
    Slot claim(Shelf& shelf, Index sample) {
        if (shelf.pages.empty() ||
            std::ssize(shelf.pages.back()->samples) == page_bytes_ / shelf.row_bytes) {
            Page& fresh = unused_page();
            fresh.samples.clear();
            shelf.pages.push_back(&fresh);
            fresh.shelf = &shelf;
        }
        Page* page = shelf.pages.back();
        page->samples.push_back(sample);
        return {page, page->memory + (std::ssize(page->samples) - 1) * shelf.row_bytes};
    }

    /// Takes the pages of a shelf that is about to go.
    void release(const Shelf& shelf) {
        for (Page* page : shelf.pages) {
            page->shelf = nullptr;
            free_.push_back(page);
        }
    }

    void set_aside(const Shelf& shelf) {
        for (Page* page : shelf.pages) {
            page->is_recent = false;
            if (page->aside) aside_.erase(*page->aside);
            page->aside = aside_.insert(aside_.end(), page);
        }
    }

    /// Calls visit(page) for the pages of all shelves, and frees their memory on the way. Nothing
    /// else may be called afterwards.
    template <class Visit>
    void drain(const Visit& visit) {
        for (Index p = 0; p < std::ssize(pages_); ++p) {
            if (pages_[p].shelf != nullptr) visit(pages_[p]);
            if ((p + 1) % pages_a_chunk_ == 0) chunks_[p / pages_a_chunk_] = {};
        }
    }

    /// Calls visit(sample, row) for all of a shelf's rows, even those that were computed twice.
    template <class Visit>
    static void for_each_row(const Shelf& shelf, const Visit& visit) {
        for (const Page* page : shelf.pages) {
            for (Index r = 0; r < std::ssize(page->samples); ++r)
                visit(page->samples[r], page->memory + r * shelf.row_bytes);
        }
    }

private:
    /// Memory comes in pieces that are large enough for huge pages. So much of it is asked for at
    /// once, which costs nothing until it is written to, and any more as it is needed.
    static constexpr Index chunk_bytes = Index{16} << 20U;
    static constexpr Index early_bytes = 16 * chunk_bytes;

    void add_chunk() { chunks_.emplace_back(pages_a_chunk_ * page_bytes_); }

    Page& unused_page() {
        if (!free_.empty()) {
            Page& page = *free_.back();
            free_.pop_back();
            return page;
        }
        const Index count = std::ssize(pages_);
        while (count >= most_pages_ && !aside_.empty()) {
            Page& page = *aside_.back();
            aside_.pop_back();
            page.aside.reset();
            if (page.leases > 0 || page.is_recent) continue;
            evict(page);
            return page;
        }
        // After as many draws as there are pages, two rounds in order are sure to find any.
        for (Index turn = 0; count >= most_pages_ && turn < 3 * count; ++turn) {
            Page& page = pages_[turn < count ? scramble(draws_++) % count : turn % count];
            if (page.leases > 0 || std::exchange(page.is_recent, false)) continue;
            evict(page);
            return page;
        }
        if (count == std::ssize(chunks_) * pages_a_chunk_) add_chunk();
        return pages_.emplace_back(
            Page{chunks_[count / pages_a_chunk_].data() + count % pages_a_chunk_ * page_bytes_});
    }

    void evict(Page& page) const {
        if (page.shelf == nullptr) return;
        Shelf& shelf = *std::exchange(page.shelf, nullptr);
        for (const Index sample : page.samples) {
            const auto found = shelf.slots.find(sample);
            if (found != shelf.slots.end() && found->second.page == &page) shelf.slots.erase(found);
        }
        std::erase(shelf.pages, &page);
        if (wipes_) std::fill_n(page.memory, page_bytes_, std::byte{0});
    }

    Index page_bytes_;
    Index most_pages_;
    Index pages_a_chunk_;
    bool wipes_;
    std::vector<Buffer<std::byte>> chunks_;
    std::deque<Page> pages_;
    std::vector<Page*> free_;
    std::list<Page*> aside_;
    std::uint64_t draws_ = 0;
};

}  // namespace smo
