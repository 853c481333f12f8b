#include "comm/world.hpp"

#include <mpi.h>

#include <cstdlib>

#include "base/region.hpp"

namespace shardrun {
namespace {

// MPI counts in int, so large buffers go in pieces.
constexpr Index piece_size = Index{1} << 26;

// A rank that failed sends this to the others, so that they stop early.
constexpr int failure_tag = 1;

// What a rank throws when it learns that another has failed. It has no cause of its own to report.
struct Interrupted : Error {
  Interrupted() : Error(Exit::failure, "") {}
};

int lowest(int mine) {
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return mine;
}

}  // namespace

World::World() {
  launched_ = std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                                  [](const char* name) { return std::getenv(name) != nullptr; });
  if (!launched_) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host);
  int host_size = 0;
  MPI_Comm_size(host, &host_size);
  neighbours_.resize(host_size);
  MPI_Allgather(&rank_, 1, MPI_INT, neighbours_.data(), 1, MPI_INT, host);
  MPI_Comm_free(&host);
}

void World::finish() const {
  if (!launched_) return;
  // The launcher kills every rank once one exits with an error, so none may leave before the root has spoken.
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

int World::local_rank() const { return static_cast<int>(std::ranges::find(neighbours_, rank_) - neighbours_.begin()); }

void World::say(std::string_view message) const {
  // fmt::print would throw if the log's disk were full.
  if (is_root()) std::fputs(fmt::format("shardrun: {}\n", message).c_str(), stderr);
}

void World::agree() {
  if (size_ == 1) return;
  if (const int failed_rank = lowest(size_); failed_rank < size_) throw share_error(failed_rank, Interrupted());
}

Error World::fail(const Error& error) {
  if (size_ == 1 || has_agreed_error_) return error;
  const bool has_cause = *error.what() != '\0';
  for (int other = 0; has_cause && other < size_; ++other) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (other == rank_) continue;
    MPI_Isend(nullptr, 0, MPI_BYTE, other, failure_tag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
  return share_error(lowest(has_cause ? rank_ : size_), error);
}

Error World::share_error(int failed_rank, const Error& mine) {
  std::string message = mine.what();
  std::array header{static_cast<int>(mine.code()), static_cast<int>(message.size())};
  MPI_Bcast(header.data(), 2, MPI_INT, failed_rank, MPI_COMM_WORLD);
  message.resize(header[1]);
  MPI_Bcast(message.data(), header[1], MPI_CHAR, failed_rank, MPI_COMM_WORLD);
  has_agreed_error_ = true;
  const auto code = static_cast<Exit>(header[0]);
  return {code, code == Exit::failure ? fmt::format("rank {}: {}", failed_rank, message) : message};
}

void World::poll() const {
  int failed = 0;
  if (size_ > 1) MPI_Iprobe(MPI_ANY_SOURCE, failure_tag, MPI_COMM_WORLD, &failed, MPI_STATUS_IGNORE);
  if (failed != 0) throw Interrupted();
}

void World::combine(std::span<std::int64_t> words, Combine how) {
  agree();
  const Range all{0, std::ssize(words)};
  for (Index i = 0; size_ > 1 && i < all.pieces(piece_size); ++i) {
    const Range piece = all.piece(i, piece_size);
    MPI_Allreduce(MPI_IN_PLACE, &words[piece.begin], static_cast<int>(piece.size()), MPI_INT64_T,
                  how == Combine::sum ? MPI_SUM : MPI_MIN, MPI_COMM_WORLD);
  }
}

Index World::combined(Index value, Combine how) {
  combine({&value, 1}, how);
  return value;
}

void World::broadcast(std::span<std::byte> bytes) {
  agree();
  if (size_ > 1) MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
}

std::vector<std::string> World::gather_texts(const std::string& mine) {
  if (size_ == 1) return {mine};
  const auto lengths = gather(static_cast<int>(mine.size()));
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), '\0');
  MPI_Allgatherv(mine.data(), lengths[rank_], MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                 MPI_COMM_WORLD);
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(starts[rank], lengths[rank]);
  return texts;
}

void World::gather(std::span<const std::byte> mine, std::byte* all) {
  agree();
  const int count = static_cast<int>(mine.size());
  if (size_ > 1) {
    MPI_Allgather(mine.data(), count, MPI_BYTE, all, count, MPI_BYTE, MPI_COMM_WORLD);
  } else {
    std::ranges::copy(mine, all);
  }
}

}  // namespace shardrun
