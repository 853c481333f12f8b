#include "storage/chunk_cache.hpp"

#include <boost/container_hash/hash.hpp>
#include <boost/intrusive/list.hpp>
#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "core/region.hpp"
#include "storage/spill_file.hpp"

namespace shardrun {
// Named, since GCC warns in a unity build if ChunkCache::State holds types of an anonymous namespace.
namespace caching {

namespace intrusive = boost::intrusive;

using Lock = std::unique_lock<std::mutex>;

constexpr Index entry_overhead = 256;
constexpr Index most_ahead = 128;

// What the cache has learnt of a data set. A chunk that was read in part may never be wanted again, as under a
// selection, so such chunks are spilled only where readers are known to come back.
struct History {
  Range dropped{no_index, 0};  // spans the chunks that were dropped before they were used up
  bool is_revisited = false;
};

using ChunkKey = std::pair<History*, Index>;

struct Entry : intrusive::list_base_hook<intrusive::link_mode<intrusive::auto_unlink>> {
  ChunkKey key;
  Index bytes = 0;
  Buffer memory;
  std::optional<Index> spilled_at;
  std::exception_ptr failure;
  bool is_busy = true;  // being decoded or spilled
  int readers = 0;
  Index useful_bytes = 0;
  Index unread_bytes = 0;
};

// Entries that no thread is using, the least recent first.
using Queue = intrusive::list<Entry, intrusive::constant_time_size<false>>;

// Runs `work` without the lock, and returns what it threw.
template <class Work>
std::exception_ptr unlocked(Lock& held, Work work) {
  std::exception_ptr failure;
  held.unlock();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  held.lock();
  return failure;
}

}  // namespace caching

using namespace caching;

class ChunkCache::State {
 public:
  State(Index limit, std::filesystem::path scratch_folder) : limit_(limit), spill_(std::move(scratch_folder)) {}

  Index limit() const { return limit_; }

  // A thread holds no entry while it waits, so threads cannot deadlock over the room.
  void read(const ChunkSource& source, std::vector<ChunkPart>& parts, Index ahead) {
    Lock held(mutex_);
    History* history = &histories_[source.name];
    if (source.per_layer > 1 && source.per_layer > limit_ / 2 / source.bytes) history->is_revisited = true;
    while (!parts.empty()) {
      if (copy_ready(held, history, parts)) continue;
      const Index chunk = next_to_decode(source, history, parts, ahead);
      if (chunk == no_index || !work_towards(held, source, {history, chunk})) changed_.wait(held);
    }
  }

 private:
  bool copy_ready(Lock& held, History* history, std::vector<ChunkPart>& parts) {
    std::vector<std::pair<Entry*, StridedCopy>> ready;
    std::erase_if(parts, [&](const ChunkPart& part) {
      const auto found = entries_.find({history, part.chunk});
      if (found == entries_.end() || found->second.is_busy) return false;
      if (found->second.failure) std::rethrow_exception(found->second.failure);
      ready.emplace_back(&found->second, part.block);
      return true;
    });
    if (ready.empty()) return false;
    for (const auto& [entry, block] : ready) {
      entry->unlink();
      ++entry->readers;
      if (entry->unread_bytes <= 0) entry->unread_bytes = entry->useful_bytes;  // another pass has begun
      entry->unread_bytes -= block.bytes();
    }
    const auto failure = unlocked(held, [&] {
      for (const auto& [entry, block] : ready)
        entry->spilled_at ? block.read_from(spill_.file(), *entry->spilled_at) : block.copy_from(entry->memory.data());
    });
    for (const auto& [entry, block] : ready) {
      if (--entry->readers == 0) enqueue(*entry);
    }
    if (failure) std::rethrow_exception(failure);
    return true;
  }

  Index next_to_decode(const ChunkSource& source, History* history, const std::vector<ChunkPart>& parts, Index ahead) {
    const auto is_absent = [&](Index chunk) { return !entries_.contains({history, chunk}); };
    if (const auto part = std::ranges::find_if(parts, is_absent, &ChunkPart::chunk); part != parts.end())
      return part->chunk;
    const Index steps = ahead == 0 ? 0 : std::min(most_ahead, limit_ / 4 / source.bytes);
    for (Index step = 1, chunk = parts.back().chunk + ahead; step <= steps && chunk < source.count;
         ++step, chunk += ahead) {
      if (is_absent(chunk) && finished_slot({history, chunk}) != ChunkKey{history, chunk}) return chunk;
    }
    return no_index;
  }

  // Decodes the chunk, or makes some room for it. False if other threads hold all the room.
  bool work_towards(Lock& held, const ChunkSource& source, ChunkKey key) {
    const Index workspace_bytes = Workspace::buffers * source.stage_bytes;
    if (decoders_ > 0 && decoders_ >= limit_ / 2 / workspace_bytes) return false;
    const Index kept_workspaces = std::max(decoders_ + 1, decoders_ + std::ssize(workspaces_));
    const Index room = limit_ - std::min(limit_ / 2, kept_workspaces * workspace_bytes);

    // Memory is reused even below the limit, because fresh pages cost as much as decoding.
    while (!used_up_.empty() && spare_.empty()) forget(used_up_.front());
    Buffer memory;
    if (!spare_.empty()) {
      memory = std::move(spare_.back());
      spare_.pop_back();
      held_bytes_ -= memory.bytes() + entry_overhead;
    }
    const bool fits = held_bytes_ == 0 || held_bytes_ + source.bytes + entry_overhead <= room;
    if (memory.bytes() > 0 && (!fits || memory.bytes() != source.bytes)) {
      changed_.notify_all();
      return true;
    }
    if (!fits) return evict(held);
    decode(held, source, key, std::move(memory));
    return true;
  }

  void decode(Lock& held, const ChunkSource& source, ChunkKey key, Buffer memory) {
    if (finished_slot(key) == key) finished_.fill({});  // another pass has begun
    if (key.first->dropped.contains(key.second)) key.first->is_revisited = true;
    Entry& entry = entries_[key];
    entry.key = key;
    entry.bytes = source.bytes;
    held_bytes_ += entry.bytes + entry_overhead;
    Workspace workspace;
    if (!workspaces_.empty()) {
      workspace = std::move(workspaces_.back());
      workspaces_.pop_back();
    }
    ++decoders_;
    entry.failure = unlocked(held, [&] {
      if (memory.bytes() == 0) memory = Buffer::host(source.bytes);
      source.decode(key.second, workspace, memory.data());
      entry.unread_bytes = entry.useful_bytes = source.useful_bytes(key.second);
    });
    if (--decoders_ + std::ssize(workspaces_) < limit_ / 2 / (Workspace::buffers * source.stage_bytes))
      workspaces_.push_back(std::move(workspace));
    entry.is_busy = false;
    if (!entry.failure) {
      entry.memory = std::move(memory);
      return enqueue(entry);
    }
    // The entry keeps the error for a thread that needs this chunk, since it may only have been decoded ahead.
    held_bytes_ -= entry.bytes + entry_overhead;
    changed_.notify_all();
  }

  bool evict(Lock& held) {
    if (unfinished_.empty()) return false;
    Entry& entry = unfinished_.front();
    History& history = *entry.key.first;
    // Reading parts of a smaller chunk from a file is no faster than decoding it.
    constexpr Index least_spilled = 4096;
    const bool is_worth_it = history.is_revisited && entry.bytes >= least_spilled;
    if (is_worth_it && spill(held, entry)) return true;
    const Index chunk = entry.key.second;
    history.dropped = {std::min(history.dropped.begin, chunk), std::max(history.dropped.end, chunk + 1)};
    forget(entry);
    changed_.notify_all();
    return true;
  }

  bool spill(Lock& held, Entry& entry) {
    std::optional<Index> place;
    while (!(place = spill_.take(entry.bytes)) && !spilled_.empty()) forget(spilled_.front());
    if (!place) return false;
    entry.unlink();
    entry.is_busy = true;
    const auto failure = unlocked(held, [&] { spill_.file().write(entry.memory.data(), entry.bytes, *place); });
    entry.is_busy = false;
    if (failure) {
      spill_.stop_growing();
      return false;
    }
    entry.spilled_at = place;
    spare_.push_back(std::move(entry.memory));
    enqueue(entry);
    return true;
  }

  void enqueue(Entry& entry) {
    (entry.unread_bytes <= 0 ? used_up_ : entry.spilled_at ? spilled_ : unfinished_).push_back(entry);
    changed_.notify_all();
  }

  ChunkKey& finished_slot(ChunkKey key) { return finished_[key.second % finished_.size()]; }

  void forget(Entry& entry) {
    if (entry.unread_bytes <= 0) finished_slot(entry.key) = entry.key;
    if (entry.spilled_at) spill_.give_back(*entry.spilled_at, entry.bytes);
    if (entry.memory.bytes() > 0) spare_.push_back(std::move(entry.memory));
    entries_.erase(ChunkKey(entry.key));
  }

  Index limit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<std::string, History> histories_;
  std::unordered_map<ChunkKey, Entry, boost::hash<ChunkKey>> entries_;
  Queue used_up_;
  Queue unfinished_;
  Queue spilled_;
  std::array<ChunkKey, 2 * most_ahead> finished_{};  // lately used up and forgotten, so not to be decoded ahead
  std::vector<Buffer> spare_;
  Index held_bytes_ = 0;  // by entries and spare buffers
  std::vector<Workspace> workspaces_;
  Index decoders_ = 0;
  SpillFile spill_;
};

ChunkCache::ChunkCache(Index limit, std::filesystem::path scratch_folder)
    : state_(std::make_unique<State>(limit, std::move(scratch_folder))) {}

ChunkCache::~ChunkCache() = default;

Index ChunkCache::limit() const { return state_->limit(); }

void ChunkCache::read(const ChunkSource& source, std::vector<ChunkPart>& parts, Index ahead) {
  if (!parts.empty()) state_->read(source, parts, ahead);
}

}  // namespace shardrun
