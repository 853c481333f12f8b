#include "storage/chunk_cache.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "storage/failure.hpp"

namespace shardrun {
namespace {

constexpr Index chunk_bytes = 8192;
constexpr Index chunk_count = 64;
constexpr Index ample = 4 * chunk_count * chunk_bytes;
constexpr Index scarce = 12 * chunk_bytes;

// Chunks whose bytes follow from their place, with a record of the decoding.
class CountedChunks {
 public:
  explicit CountedChunks(std::string name, Index per_layer = 1, Index bad_chunk = no_index)
      : salt_(std::ssize(name)),
        source_{.name = std::move(name),
                .count = chunk_count,
                .per_layer = per_layer,
                .bytes = chunk_bytes,
                .stage_bytes = chunk_bytes,
                .useful_bytes = [](Index) { return chunk_bytes; },
                .decode =
                    [this, bad_chunk](Index chunk, Workspace&, std::byte* to) {
                      ++decodings_.at(chunk);
                      if (chunk == bad_chunk) throw Failure("damaged");
                      for (Index at = 0; at < chunk_bytes; ++at) to[at] = byte_at(chunk, at);
                    }} {}

  // Reads one of `parts` equal parts of a chunk, and compares it.
  void expect_part(ChunkCache& cache, Index chunk, Index part, Index parts, Index ahead = 0) const {
    const Index bytes = chunk_bytes / parts;
    std::vector<std::byte> found(bytes);
    std::vector<ChunkPart> wanted{{chunk, {.from = part * bytes, .to = found.data(), .run = bytes}}};
    cache.read(source_, wanted, ahead);
    EXPECT_TRUE(wanted.empty());
    for (Index at = 0; at < bytes; ++at) ASSERT_EQ(found[at], byte_at(chunk, part * bytes + at)) << "chunk " << chunk;
  }

  // Takes a part of every chunk in turn, as rows do that cross them all.
  void expect_across(ChunkCache& cache, Index parts) const {
    for (Index part = 0; part < parts; ++part) {
      for (Index chunk = 0; chunk < chunk_count; ++chunk) expect_part(cache, chunk, part, parts);
    }
  }

  Index decodings() const { return std::accumulate(decodings_.begin(), decodings_.end(), Index{0}); }

 private:
  std::byte byte_at(Index chunk, Index at) const { return static_cast<std::byte>((31 * chunk + at + salt_) % 251); }

  Index salt_;
  std::array<std::atomic<Index>, chunk_count> decodings_{};
  ChunkSource source_;
};

TEST(ChunkCache, DecodesEachChunkOnceWhereAllFit) {
  ChunkCache cache(ample, "/absent");
  const CountedChunks chunks("a");
  chunks.expect_across(cache, 4);
  EXPECT_EQ(chunks.decodings(), chunk_count);
}

TEST(ChunkCache, ReusesTheMemoryOfChunksThatAreUsedUp) {
  ChunkCache cache(scarce, "/absent");
  const CountedChunks chunks("a");
  // The first chunk stays half read while all the others pass through.
  chunks.expect_part(cache, 0, 0, 2);
  for (Index chunk = 1; chunk < chunk_count; ++chunk) chunks.expect_part(cache, chunk, 0, 1);
  chunks.expect_part(cache, 0, 1, 2);
  EXPECT_EQ(chunks.decodings(), chunk_count);
}

TEST(ChunkCache, SpillsALayerThatDoesNotFit) {
  ChunkCache cache(scarce, testing::TempDir());
  const CountedChunks chunks("a", chunk_count);
  chunks.expect_across(cache, 4);
  EXPECT_EQ(chunks.decodings(), chunk_count);
}

TEST(ChunkCache, StartsToSpillOnceReadersComeBack) {
  ChunkCache cache(scarce, testing::TempDir());
  const CountedChunks chunks("a");
  chunks.expect_across(cache, 8);
  EXPECT_GT(chunks.decodings(), chunk_count);
  EXPECT_LE(chunks.decodings(), 2 * chunk_count);
}

TEST(ChunkCache, StaysWithinItsLimitWithoutAScratchFile) {
  ChunkCache cache(scarce, "/absent");
  const CountedChunks chunks("a", chunk_count);
  chunks.expect_across(cache, 2);
  EXPECT_GE(chunks.decodings(), 2 * chunk_count - scarce / chunk_bytes);
}

TEST(ChunkCache, HoldsOneChunkThatIsLargerThanItsLimit) {
  ChunkCache cache(100, "/absent");
  const CountedChunks chunks("a");
  for (Index part = 0; part < 8; ++part) chunks.expect_part(cache, part / 4, part % 4, 4);
  EXPECT_EQ(chunks.decodings(), 2);
}

TEST(ChunkCache, TellsSourcesApartByName) {
  ChunkCache cache(ample, "/absent");
  const CountedChunks first("a");
  const CountedChunks other("other");
  const CountedChunks reopened("a");
  first.expect_part(cache, 5, 0, 2);
  other.expect_part(cache, 5, 1, 2);
  reopened.expect_part(cache, 5, 1, 2);
  EXPECT_EQ(reopened.decodings(), 0);
}

TEST(ChunkCache, ThrowsOnlyAtThoseWhoNeedABadChunk) {
  ChunkCache cache(ample, "/absent");
  const CountedChunks chunks("a", 1, /*bad_chunk=*/3);
  EXPECT_THROW(chunks.expect_part(cache, 3, 0, 2), Failure);
  EXPECT_THROW(chunks.expect_part(cache, 3, 1, 2), Failure);
  chunks.expect_part(cache, 2, 0, 1, /*ahead=*/1);
  chunks.expect_part(cache, 4, 0, 1);
}

TEST(ChunkCache, ServesManyThreadsAtAnyLimit) {
  constexpr Index threads = 8;
  for (const Index limit : {Index{1}, scarce, ample}) {
    ChunkCache cache(limit, testing::TempDir());
    const CountedChunks chunks("a");
    std::vector<std::jthread> readers;
    readers.reserve(threads);
    for (Index part = 0; part < threads; ++part) {
      readers.emplace_back([&, part] {
        for (Index chunk = 0; chunk < chunk_count; ++chunk) chunks.expect_part(cache, chunk, part, threads, 1);
      });
    }
    readers.clear();
    EXPECT_LE(chunks.decodings(), limit == ample ? chunk_count : 2 * threads * chunk_count);
  }
}

}  // namespace
}  // namespace shardrun
