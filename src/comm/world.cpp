#include "comm/world.hpp"

#include <climits>

#include "comm/heartbeat.hpp"
#include "comm/job_exit.hpp"
#include "comm/launch.hpp"
#include "comm/mpi_turns.hpp"
#include "comm/signals.hpp"
#include "core/printable.hpp"
#include "core/region.hpp"

namespace shardrun {
namespace {

// Large buffers go in pieces, so that no turn in MPI is long.
constexpr Index piece_size = Index{1} << 20;

constexpr int no_failure = INT_MAX;

// What a rank throws when it learns that another has failed. It has no cause of its own to report.
struct Interrupted : Error {
  Interrupted() : Error(Exit::failure, "") {}
};

// Asks whether a rank has failed. A few words to combine ride along, which saves them a collective of their own. Its
// size is fixed, since a rank that has failed does not know what the others are combining.
struct Ballot {
  static constexpr std::size_t most_words = 15;

  int first_failure = no_failure;
  Combine how = Combine::sum;
  std::array<std::int64_t, most_words> words{};  // meaningless if a rank has failed

  void merge(const Ballot& other) {
    first_failure = std::min(first_failure, other.first_failure);
    std::ranges::transform(words, other.words, words.begin(), [&](std::int64_t mine, std::int64_t theirs) {
      if (how == Combine::sum) return static_cast<std::int64_t>(static_cast<std::uint64_t>(mine) + theirs);
      return how == Combine::min ? std::min(mine, theirs) : mine | theirs;
    });
  }
};

Ballot cast(Ballot ballot) {
  merge_over_ranks(std::as_writable_bytes(std::span(&ballot, 1)), [](auto from, auto into) {
    reinterpret_cast<Ballot*>(into.data())->merge(*reinterpret_cast<const Ballot*>(from.data()));
  });
  return ballot;
}

MPI_Op operation_of(Combine how) {
  if (how == Combine::bit_or) return MPI_BOR;
  return how == Combine::sum ? MPI_SUM : MPI_MIN;
}

std::vector<int> ranks_on_this_host(int rank) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
  int host_size = 0;
  MPI_Comm_size(host, &host_size);
  std::vector<int> ranks(host_size);
  MPI_Allgather(&rank, 1, MPI_INT, ranks.data(), 1, MPI_INT, host);
  MPI_Comm_free(&host);
  return ranks;
}

}  // namespace

World::World(double timeout) : timeouts_{timeout}, launched_(needs_mpi()), hosts_{host_name()} {
  if (!launched_) return;
  watchdog_ = std::make_unique<Watchdog>(timeouts_);
  // Not every wait in MPI's start survives a signal, so the watchdog's thread takes them.
  const StopSignalsBlocked blocked;
  int provided = 0;
  const int required = mishandles_serialized_threads(mpi_version()) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  MPI_Init_thread(nullptr, nullptr, required, &provided);
  yield_to_job_exit();
  if (provided < required) exit_saying("this MPI library was built without support for threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  if (size_ == 1) {
    watchdog_->rest();
    return;
  }
  neighbours_ = ranks_on_this_host(rank_);
  hosts_ = gather_texts(host_name());
  yield_to_job_exit();
  heartbeat_ = std::make_unique<Heartbeat>(rank_, hosts_, timeouts_, *watchdog_);
}

World::~World() = default;

void World::finish() {
  if (!launched_) return;
  const StopSignalsBlocked blocked;
  if (heartbeat_) {
    // The launcher kills every rank once one exits with an error, so none may leave before the root has spoken.
    complete(MPI_Ibarrier);
    watchdog_->kill_if_stopped();
    heartbeat_->finish();
  }
  MPI_Finalize();
  yield_to_job_exit();
}

int World::local_rank() const { return static_cast<int>(std::ranges::find(neighbours_, rank_) - neighbours_.begin()); }

void World::say(std::string_view message) const {
  // fmt::print would throw if the log's disk were full.
  if (is_root()) std::fputs(fmt::format("shardrun: {}\n", printable(message)).c_str(), stderr);
}

void World::agree() {
  if (size_ == 1) return;
  ++traffic_.agreements;
  agree_while_combining({}, Combine::sum);
}

void World::agree_while_combining(std::span<std::int64_t> words, Combine how) {
  Ballot mine{.how = how};
  std::ranges::copy(words, mine.words.begin());
  const Ballot all = cast(mine);
  if (all.first_failure != no_failure) throw share_error(all.first_failure % size_, Interrupted());
  std::copy_n(all.words.begin(), words.size(), words.begin());
}

Error World::fail(const Error& error) {
  if (size_ == 1 || has_agreed_error_) return error;
  int precedence = no_failure;
  if (*error.what() != '\0') {
    precedence = error.code() == Exit::stopped ? size_ + rank_ : rank_;
    heartbeat_->announce_failure(agreed_errors_ + 1);
  }
  return share_error(cast({precedence}).first_failure % size_, error);
}

Error World::share_error(int failed_rank, const Error& mine) {
  std::string message = mine.what();
  std::array header{static_cast<int>(mine.code()), static_cast<int>(message.size())};
  complete(MPI_Ibcast, header.data(), 2, MPI_INT, failed_rank);
  message.resize(header[1]);
  complete(MPI_Ibcast, message.data(), header[1], MPI_CHAR, failed_rank);
  has_agreed_error_ = true;
  ++agreed_errors_;
  const auto code = static_cast<Exit>(header[0]);
  if (code != Exit::failure) return {code, message};
  return failure("{}: {}", rank_on_host(failed_rank, host(failed_rank)), message);
}

void World::poll() const {
  if (heartbeat_ && heartbeat_->latest_failure() > agreed_errors_) throw Interrupted();
}

void World::abandon(const Error& error) {
  if (!heartbeat_) throw error;
  heartbeat_->abandon(fmt::format("{}: {}", rank_on_host(rank_, host(rank_)), error.what()));
}

void World::combine(std::span<std::int64_t> words, Combine how, Cargo cargo) {
  if (size_ == 1) return;
  const Range all{0, std::ssize(words)};
  if (words.size() <= Ballot::most_words) {
    traffic_.add(cargo, 8 * all.size());
    return agree_while_combining(words, how);
  }
  agree();
  for (Index i = 0; i < all.pieces(piece_size); ++i) {
    const Range piece = all.piece(i, piece_size);
    traffic_.add(cargo, 8 * piece.size());
    complete(MPI_Iallreduce, MPI_IN_PLACE, &words[piece.begin], static_cast<int>(piece.size()), MPI_INT64_T,
             operation_of(how));
  }
}

Index World::combined(Index value, Combine how) {
  combine({&value, 1}, how);
  return value;
}

void World::broadcast(std::span<std::byte> bytes) {
  if (size_ == 1) return;
  agree();
  traffic_.add(Cargo::control, std::ssize(bytes));
  complete(MPI_Ibcast, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0);
}

std::string World::roots_text(std::string text) {
  text.resize(combined(is_root() ? std::ssize(text) : 0, Combine::sum));
  if (!text.empty()) broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

void World::merge(std::span<std::byte> bytes, Merge how) {
  if (size_ == 1 || bytes.empty()) return;
  agree();
  traffic_.add(Cargo::control, std::ssize(bytes));
  merge_over_ranks(bytes, how);
}

std::vector<std::string> World::gather_texts(const std::string& mine) {
  if (size_ == 1) return {mine};
  const auto lengths = gather(static_cast<int>(mine.size()));
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), '\0');
  traffic_.add(Cargo::control, std::ssize(all));
  complete(MPI_Iallgatherv, mine.data(), lengths[rank_], MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR);
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(starts[rank], lengths[rank]);
  return texts;
}

void World::gather(std::span<const std::byte> mine, std::byte* all, Cargo cargo) {
  agree();
  const int count = static_cast<int>(mine.size());
  if (size_ > 1) {
    traffic_.add(cargo, Index{count} * size_);
    complete(MPI_Iallgather, mine.data(), count, MPI_BYTE, all, count, MPI_BYTE);
  } else {
    std::ranges::copy(mine, all);
  }
}

void World::gather_on_root(std::span<const std::byte> mine, std::span<std::byte> all) {
  if (size_ == 1) return gather(mine, all.data());
  agree();
  const int count = static_cast<int>(mine.size());
  traffic_.add(Cargo::control, std::ssize(all));
  complete(MPI_Igather, mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, 0);
}

}  // namespace shardrun
