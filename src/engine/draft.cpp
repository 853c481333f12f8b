#include "engine/draft.hpp"

#include <fcntl.h>

#include <random>

#include "core/bytes.hpp"
#include "engine/stopwatch.hpp"
#include "engine/thread_pool.hpp"

namespace shardrun {
namespace {

constexpr Index word_bytes = sizeof(std::uint64_t);
constexpr Index piece_bytes = 1 << 18;
// The token of a draft that no rank has open.
constexpr std::uint64_t closed = 0;
// NFS trusts what it remembers of a folder for up to 60 seconds.
constexpr double longest_name_delay = 65;
// Most runs end without a checkpoint, and should not pay for checksums. So what is written in this time is read back
// by the first checkpoint instead, which takes no longer than writing it did.
constexpr double deferring_seconds = 10;

std::uint64_t random_word() {
  std::random_device source;
  return std::uint64_t{source()} << 32 | source() | 1;
}

std::uint64_t word_at(const File& file, Index offset) {
  std::uint64_t word = 0;
  file.read(&word, word_bytes, offset);
  return word;
}

// What the root finds under the draft's name, and what it has made of that.
struct Takeover {
  enum class Way : std::uint8_t { none, in_place, by_copy };

  Way way = Way::none;
  Index mark_offset = 0;  // in the leftover
  std::uint64_t token = 0;
};

Takeover inspect(const File& leftover, const SavedDraft& saved) {
  const Index mark_offset = leftover.size() - word_bytes;
  const bool has_token = mark_offset == saved.bytes + word_bytes;
  const bool is_of_version_1 = mark_offset == saved.bytes && saved.has_unchecked_values;
  if (!(has_token || is_of_version_1) || word_at(leftover, mark_offset) != saved.mark) return {};
  const bool is_free = has_token && word_at(leftover, saved.bytes) == closed && !leftover.is_shared();
  return {is_free ? Takeover::Way::in_place : Takeover::Way::by_copy, mark_offset, random_word()};
}

// Runs task(number, buffer) for each of the numbers.
void in_parallel(Index threads, Range numbers, const std::function<void(Index, std::byte*)>& task) {
  constexpr Index most_threads = 16;  // each has a buffer
  std::vector<std::exception_ptr> errors(std::clamp<Index>(numbers.size(), 1, std::min(threads, most_threads)));
  std::atomic<Index> next = numbers.begin;
  ThreadPool().run(errors.size(), [&](std::size_t thread) {
    try {
      std::vector<std::byte> buffer(piece_bytes);
      for (Index number = next++; number < numbers.end; number = next++) {
        task(number, buffer.data());
      }
    } catch (...) {
      errors[thread] = std::current_exception();
      next = numbers.end;
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace

void Draft::claim(bool may_replace, Index threads) {
  threads_ = threads;
  world_.agree();  // that every rank could open the inputs
  if (world_.is_root() && !path_.empty()) pending_.emplace(path_, may_replace, PendingFile::Leftover::hold);
  world_.agree();
}

void Draft::use(const File& file) {
  file_ = &file;
  guard_.reset();
  if (spans_hosts() && file.is_on_nfs()) guard_.emplace(file);
}

void Draft::close() {
  guard_.reset();
  file_ = nullptr;
  joined_ = {};
}

// On the root.
void Draft::write_token(std::uint64_t token) {
  const std::array words{token, mark_};
  write(reinterpret_cast<const std::byte*>(words.data()), sizeof(words), bytes_);
  if (spans_hosts()) flush();
}

// Opens the file that has `word` at `offset`, once this host sees it under `path`.
File Draft::find(const std::filesystem::path& path, int flags, std::uint64_t word, Index offset) const {
  for (RunningClock clock;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    std::string cause = "another file has its name";
    try {
      refresh_name(path);
      File file(path, flags | O_NOFOLLOW, path_);
      if (word_at(file, offset) == word) return file;
    } catch (const Error& error) {
      cause = error.what();
    }
    world_.poll();
    if (clock.read() > std::min(world_.timeouts().timeout, longest_name_delay)) {
      throw failure("cannot find the draft of {} that rank 0 made ({}); all ranks must share the output's folder",
                    path_.string(), cause);
    }
  }
}

// On the other ranks.
void Draft::join(const std::filesystem::path& path, std::uint64_t token) {
  close();
  joined_ = find(path, O_RDWR, token, bytes_);
  use(joined_);
  if (guard_) joined_.drop_cached_pages();
}

std::vector<Index> Draft::lay_out(const std::vector<DatasetSpec>& datasets) {
  if (pending_) pending_->replace_leftover();
  if (datasets.empty()) return {};
  close();
  checksums_.clear();
  deferred_.clear();
  has_unchecked_values_ = false;
  // The offsets, the size and the token.
  std::vector<Index> shared(datasets.size() + 2);
  if (pending_) {
    const File& file = pending_->draft();
    pending_->require_ownership();
    shared = shardrun::lay_out(file.descriptor_path(), path_, datasets);
    bytes_ = file.size();
    mark_ = random_word();
    use(file);
    checksum_header(datasets, shared);
    file.reserve();
    shared.insert(shared.end(), {bytes_, static_cast<Index>(random_word())});
    write_token(shared.back());
    if (guard_) file.drop_cached_pages();
  }
  world_.broadcast(std::as_writable_bytes(std::span(shared)));
  bytes_ = shared[datasets.size()];
  if (!pending_) join(PendingFile::draft_of(path_), shared.back());
  defers_until_ = now() + deferring_seconds;
  shared.resize(datasets.size());
  return shared;
}

// The header is all that lies around the data sets' values, and so includes coordinates of any length.
void Draft::checksum_header(const std::vector<DatasetSpec>& datasets, const std::vector<Index>& offsets) {
  std::vector<Range> values{{bytes_, bytes_}};
  for (std::size_t i = 0; i < datasets.size(); ++i)
    values.push_back({offsets[i], offsets[i] + count_of(datasets[i].shape) * size_of(datasets[i].type)});
  std::ranges::sort(values, {}, &Range::begin);
  for (Index at = 0; const Range next : values) {
    const Range gap{at, next.begin};
    for (Index i = 0; i < gap.pieces(piece_bytes); ++i) {
      const Range piece = gap.piece(i, piece_bytes);
      std::vector<std::byte> bytes(piece.size());
      read(bytes.data(), piece.size(), piece.begin);
      checksums_.add(BlockChecksum::of(Region::flat(piece), bytes.data()));
    }
    at = next.end;
  }
}

bool Draft::resume(const SavedDraft& saved) {
  if (path_.empty()) return true;
  bytes_ = saved.bytes;
  mark_ = saved.mark;
  Takeover takeover = pending_ ? inspect(pending_->draft(), saved) : Takeover{};
  if (takeover.way != Takeover::Way::none) {
    use(takeover.way == Takeover::Way::in_place ? pending_->draft() : pending_->create_successor());
    write_token(takeover.token);
  }
  world_.broadcast(std::as_writable_bytes(std::span(&takeover, 1)));
  if (takeover.way == Takeover::Way::none) return false;

  const bool copies = takeover.way == Takeover::Way::by_copy;
  const auto draft_path = PendingFile::draft_of(path_);
  {
    const File leftover = pending_ ? File() : find(draft_path, O_RDONLY, mark_, takeover.mark_offset);
    if (copies && !pending_) join(PendingFile::successor_of(path_), takeover.token);
    const bool is_whole = check_blocks(saved, pending_ ? pending_->draft() : leftover, copies);
    if (copies) flush();
    close();
    if (world_.combined(is_whole ? 0 : 1, Combine::sum) > 0) return false;
  }
  world_.agree();  // that the leftover is closed, and so gives its space back

  if (pending_) {
    pending_->keep_draft(true);
    copies ? pending_->adopt_successor() : pending_->reuse_leftover();
    use(pending_->draft());
    file_->reserve();
    if (guard_) file_->drop_cached_pages();
    for (const BlockChecksum& checksum : saved.checksums) checksums_.add(checksum);
    has_unchecked_values_ = saved.has_unchecked_values;
  }
  world_.agree();
  if (!pending_) join(draft_path, takeover.token);
  return true;
}

// Whether this rank's share of the blocks is as it was saved.
bool Draft::check_blocks(const SavedDraft& saved, const File& source, bool copies) {
  const auto share_out = [&](Index count, const std::function<void(Index, std::byte*)>& task) {
    in_parallel(threads_, Range{0, count}.share(world_.rank(), world_.size()), [&](Index number, std::byte* buffer) {
      world_.throw_if_stopped();
      task(number, buffer);
    });
  };
  if (copies && saved.has_unchecked_values) {
    // Nothing says which values were written, so all are copied.
    const Range all{0, bytes_};
    share_out(all.pieces(piece_bytes), [&](Index number, std::byte* buffer) {
      const Range piece = all.piece(number, piece_bytes);
      source.read(buffer, piece.size(), piece.begin);
      write(buffer, piece.size(), piece.begin);
    });
    copies = false;
  }
  std::atomic<bool> is_whole = true;
  share_out(std::ssize(saved.checksums), [&](Index number, std::byte* buffer) {
    const auto read_piece = [&](Range piece) {
      source.read(buffer, piece.size(), piece.begin);
      if (copies) write(buffer, piece.size(), piece.begin);
      return buffer;
    };
    const BlockChecksum& expected = saved.checksums[number];
    if (is_whole && BlockChecksum::of(expected.block, piece_bytes, read_piece).crc != expected.crc) is_whole = false;
  });
  return is_whole;
}

void Draft::write(const std::byte* from, Index bytes, Index offset) {
  guard_ ? guard_->write(from, bytes, offset) : file_->write(from, bytes, offset);
  // The disk works while the rest is computed, so the final sync has little left to do.
  if (bytes >= 1 << 17) file_->start_writeback(bytes, offset);
}

void Draft::record_checksum(const Region& block, const std::byte* bytes) {
  now() < defers_until_ ? deferred_.add({block}) : checksums_.add(BlockChecksum::of(block, bytes));
}

// After a flush.
void Draft::checksum_deferred_blocks() {
  const std::vector<BlockChecksum>& blocks = deferred_.merged();
  in_parallel(threads_, {0, std::ssize(blocks)}, [&](Index number, std::byte* buffer) {
    checksums_.add(BlockChecksum::of(blocks[number].block, piece_bytes, [&](Range piece) {
      read(buffer, piece.size(), piece.begin);
      return buffer;
    }));
  });
  if (guard_ && !blocks.empty()) file_->drop_cached_pages();
  deferred_.clear();
  defers_until_ = 0;
}

void Draft::flush() {
  if (guard_) guard_->flush();
  if (is_open()) file_->sync();
}

void Draft::sync() {
  flush();
  world_.agree();
}

void Draft::start_reading() {
  sync();
  if (is_open() && world_.size() > 1) file_->drop_cached_pages();
}

SavedDraft Draft::save() {
  if (pending_) pending_->require_ownership();
  sync();
  if (path_.empty()) return {};
  checksum_deferred_blocks();
  const auto lists = world_.gather_texts(to_bytes(checksums_.merged()));
  if (!pending_) return {};
  BlockChecksums all;
  for (const std::string& list : lists) {
    for (const BlockChecksum& checksum : from_bytes<std::vector<BlockChecksum>>(list)) all.add(checksum);
  }
  return {.bytes = bytes_, .mark = mark_, .checksums = all.merged(), .has_unchecked_values = has_unchecked_values_};
}

void Draft::keep(bool keeps) {
  if (pending_) pending_->keep_draft(keeps);
}

void Draft::close_for_resume() {
  if (!pending_) close();
  world_.agree();
  if (is_open()) write_token(closed);
  close();
}

void Draft::publish(const std::vector<DatasetSpec>& resumed, const Attributes& attributes,
                    const std::function<void()>& drop_checkpoint) {
  flush();
  close();
  world_.agree();
  if (path_.empty()) return drop_checkpoint();
  if (pending_) {
    pending_->check_again();
    // A checkpoint would be left without its draft.
    if (pending_->keeps_draft()) drop_checkpoint();
    pending_->seal();
    const File& file = pending_->draft();
    file.truncate(bytes_);
    if (spans_hosts()) file.drop_cached_pages();
    finish_layout(file.descriptor_path(), path_, resumed, attributes);
    pending_->publish(drop_checkpoint);
  }
  // A later step may read the output on any host.
  world_.agree();
  if (!pending_) refresh_name(path_);
}

}  // namespace shardrun
