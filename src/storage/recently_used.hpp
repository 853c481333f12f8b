// Keeps the few most recently used of many numbered objects, such as open files. Threads may call at once.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "kernels/portable.hpp"

namespace shardrun {

template <class Object>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(Index capacity) : capacity_(capacity) {}

  // `make` returns a shared pointer to the object, and is called if it is not kept.
  template <class Make>
  std::shared_ptr<const Object> get(Index number, Make make) const {
    const std::scoped_lock held(mutex_);
    if (const auto found = std::ranges::find(kept_, number, &Entry::number); found != kept_.end()) {
      kept_.splice(kept_.begin(), kept_, found);
      return found->object;
    }
    // An object that some thread still uses stays, or it would be made a second time.
    for (auto entry = kept_.end(); entry != kept_.begin() && std::ssize(kept_) >= capacity_;) {
      if ((--entry)->object.use_count() == 1) entry = kept_.erase(entry);
    }
    kept_.push_front({number, make()});
    return kept_.front().object;
  }

 private:
  struct Entry {
    Index number;
    std::shared_ptr<const Object> object;
  };

  Index capacity_;
  mutable std::mutex mutex_;
  mutable std::list<Entry> kept_;  // the latest first
};

}  // namespace shardrun
