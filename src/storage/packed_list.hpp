// A long list of records that are much alike, such as those of an input's files. It is kept in compressed pages, so
// that every rank can hold all of it.
#pragma once

#include <algorithm>
#include <iterator>
#include <memory>

#include "core/bytes.hpp"
#include "kernels/portable.hpp"
#include "storage/recently_used.hpp"

namespace shardrun {

std::string compress_page(const std::string& bytes);
std::string decompress_page(const std::string& page);

template <class Item>
class PackedList {
  using Page = std::vector<Item>;

 public:
  class Builder {
   public:
    void add(const Item& item) {
      bytes_ += to_bytes(item);
      if (++items_ == most_items || bytes_.size() >= most_bytes) close_page();
    }

    PackedList finish() && {
      if (items_ > 0) close_page();
      return std::move(list_);
    }

   private:
    static constexpr Index most_items = 32;
    static constexpr std::size_t most_bytes = 1 << 16;

    void close_page() {
      list_.pages_.push_back(compress_page(std::exchange(bytes_, {})));
      list_.ends_.push_back(list_.size() + std::exchange(items_, 0));
    }

    PackedList list_;
    std::string bytes_;
    Index items_ = 0;
  };

  // An item lasts until the iterator moves on.
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = Index;

    explicit Iterator(const PackedList& list) : list_(&list) { load(); }

    const Item& operator*() const { return page_[within_]; }
    Iterator& operator++() {
      if (++within_ == page_.size()) load();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return page_.empty(); }

   private:
    void load() {
      page_ = next_page_ < list_->pages_.size() ? list_->unpack(next_page_++) : Page{};
      within_ = 0;
    }

    const PackedList* list_;
    Page page_;
    std::size_t next_page_ = 0;
    std::size_t within_ = 0;
  };

  // Finds items by their number. Threads may call at once.
  class Lookup {
   public:
    explicit Lookup(const PackedList& list) : list_(list) {}

    std::shared_ptr<const Item> operator[](Index item) const {
      const Index number = std::ranges::upper_bound(list_.ends_, item) - list_.ends_.begin();
      const auto page = pages_.get(number, [&] { return std::make_shared<const Page>(list_.unpack(number)); });
      return {page, &(*page)[item - (number == 0 ? 0 : list_.ends_[number - 1])]};
    }

   private:
    const PackedList& list_;
    RecentlyUsed<Page> pages_{2};
  };

  static PackedList of(const Item& only) {
    Builder builder;
    builder.add(only);
    return std::move(builder).finish();
  }

  Index size() const { return ends_.empty() ? 0 : ends_.back(); }
  Iterator begin() const { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }
  Item front() const { return *begin(); }

  void append(PackedList other) {
    const Index before = size();
    for (const Index end : other.ends_) ends_.push_back(before + end);
    std::ranges::move(other.pages_, std::back_inserter(pages_));
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(pages_, ends_);
  }

 private:
  Page unpack(std::size_t number) const {
    std::istringstream stream(decompress_page(pages_[number]));
    cereal::BinaryInputArchive archive(stream);
    Page page(ends_[number] - (number == 0 ? 0 : ends_[number - 1]));
    for (Item& item : page) archive(item);
    return page;
  }

  std::vector<std::string> pages_;
  std::vector<Index> ends_;  // how many items there are up to the end of each page
};

}  // namespace shardrun
