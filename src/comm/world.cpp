#include "comm/world.hpp"

#include <unistd.h>

#include <climits>
#include <numeric>

#include "comm/communicator.hpp"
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

// The message of the all-reduce that asks whether a rank has failed. It has room for a few words to combine, which
// saves them a collective of their own. Its size is fixed, since a failed rank does not know what the others are
// combining.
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

Ballot cast(const Communicator& communicator, Ballot ballot) {
  communicator.merge(std::as_writable_bytes(std::span(&ballot, 1)), [](auto from, auto into) {
    reinterpret_cast<Ballot*>(into.data())->merge(*reinterpret_cast<const Ballot*>(from.data()));
  });
  return ballot;
}

MPI_Op operation_of(Combine how) {
  if (how == Combine::bit_or) return MPI_BOR;
  return how == Combine::sum ? MPI_SUM : MPI_MIN;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::string rank_on_host(int rank, const std::string& host) { return fmt::format("rank {} on {}", rank, host); }

World::World(std::optional<MpiHandle> communicator, Hooks hooks, Timeouts timeouts)
    : hooks_(std::move(hooks)), timeouts_(timeouts), hosts_{host_name()} {
  if (!communicator) return;
  communicator_ = std::make_unique<Communicator>(*communicator);
  rank_ = communicator_->rank();
  size_ = communicator_->size();
  if (size_ == 1) return;
  neighbours_ = communicator_->ranks_on_this_host();
  hosts_ = gather_texts(host_name());
}

World::~World() = default;

int World::local_rank() const { return static_cast<int>(std::ranges::find(neighbours_, rank_) - neighbours_.begin()); }

void World::say(std::string_view message) const {
  if (is_root()) hooks_.log(message);
}

void World::agree() {
  if (size_ == 1) return;
  ++traffic_.agreements;
  agree_while_combining({}, Combine::sum);
}

void World::agree_while_combining(std::span<std::int64_t> words, Combine how) {
  Ballot mine{.how = how};
  std::ranges::copy(words, mine.words.begin());
  const Ballot all = cast(*communicator_, mine);
  if (all.first_failure != no_failure) throw share_error(all.first_failure % size_, Interrupted());
  std::copy_n(all.words.begin(), words.size(), words.begin());
}

Error World::fail(const Error& error) {
  if (size_ == 1 || has_agreed_error_) return error;
  int precedence = no_failure;
  if (*error.what() != '\0') {
    precedence = error.code() == Exit::stopped ? size_ + rank_ : rank_;
    if (monitor_ != nullptr) monitor_->announce_failure(agreed_errors_ + 1);
  }
  return share_error(cast(*communicator_, {precedence}).first_failure % size_, error);
}

Error World::share_error(int failed_rank, const Error& mine) {
  std::string message = mine.what();
  std::array header{static_cast<int>(mine.code()), static_cast<int>(message.size())};
  communicator_->complete(MPI_Ibcast, header.data(), 2, MPI_INT, failed_rank);
  message.resize(header[1]);
  communicator_->complete(MPI_Ibcast, message.data(), header[1], MPI_CHAR, failed_rank);
  has_agreed_error_ = true;
  ++agreed_errors_;
  const auto code = static_cast<Exit>(header[0]);
  if (code != Exit::failure) return {code, message};
  return failure("{}: {}", rank_on_host(failed_rank, host(failed_rank)), message);
}

void World::poll() const {
  if (monitor_ != nullptr && monitor_->latest_failure() > agreed_errors_) throw Interrupted();
}

void World::abandon(const Error& error) {
  if (monitor_ != nullptr) monitor_->abandon(fmt::format("{}: {}", rank_on_host(rank_, host(rank_)), error.what()));
  throw error;
}

void World::barrier() {
  if (size_ > 1) communicator_->complete(MPI_Ibarrier);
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
    communicator_->complete(MPI_Iallreduce, MPI_IN_PLACE, &words[piece.begin], static_cast<int>(piece.size()),
                            MPI_INT64_T, operation_of(how));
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
  communicator_->complete(MPI_Ibcast, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0);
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
  communicator_->merge(bytes, how);
}

std::vector<std::string> World::gather_texts(const std::string& mine) {
  if (size_ == 1) return {mine};
  const auto lengths = gather(static_cast<int>(std::min<std::size_t>(mine.size(), INT_MAX)));
  // MPI counts in int. The rows that a scan borrows from wide shards can be more.
  if (std::accumulate(lengths.begin(), lengths.end(), Index{0}) >= INT_MAX) return exchange(std::vector(size_, mine));
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), '\0');
  traffic_.add(Cargo::control, std::ssize(all));
  communicator_->complete(MPI_Iallgatherv, mine.data(), lengths[rank_], MPI_CHAR, all.data(), lengths.data(),
                          starts.data(), MPI_CHAR);
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(starts[rank], lengths[rank]);
  return texts;
}

std::vector<std::string> World::exchange(std::vector<std::string> to_each) {
  if (size_ == 1) return to_each;
  // MPI counts in int, so the bytes go in rounds.
  const Index step = std::max<Index>(64 * piece_size / size_, 1);
  const Index longest = -combined(-std::ssize(std::ranges::max(to_each, {}, &std::string::size)), Combine::min);
  std::vector<std::string> from_each(size_);
  for (Index done = 0; done < longest; done += step) {
    std::string sent;
    std::vector<int> counts;
    std::vector<int> starts;
    for (const std::string_view bytes : to_each) {
      starts.push_back(static_cast<int>(sent.size()));
      sent += bytes.substr(std::min(done, std::ssize(bytes)), step);
      counts.push_back(static_cast<int>(sent.size()) - starts.back());
    }
    std::vector<int> due(size_);
    std::vector<int> due_starts(size_);
    agree();
    communicator_->complete(MPI_Ialltoall, counts.data(), 1, MPI_INT, due.data(), 1, MPI_INT);
    std::exclusive_scan(due.begin(), due.end(), due_starts.begin(), 0);
    std::string received(due_starts.back() + due.back(), '\0');
    traffic_.add(Cargo::payload, std::ssize(sent));
    communicator_->complete(MPI_Ialltoallv, sent.data(), counts.data(), starts.data(), MPI_CHAR, received.data(),
                            due.data(), due_starts.data(), MPI_CHAR);
    for (int rank = 0; rank < size_; ++rank) from_each[rank].append(received, due_starts[rank], due[rank]);
  }
  return from_each;
}

void World::exchange(const std::byte* sent, std::span<const Index> sent_starts, std::byte* received,
                     std::span<const Index> received_starts) {
  struct Words {
    std::vector<int> starts;
    std::vector<int> counts;
  };
  const auto words_of = [&](std::span<const Index> starts) {
    if (starts.back() / 8 > std::numeric_limits<int>::max())
      throw failure("ranks cannot exchange more than 16 GiB at once; give a lower --memory");
    Words words;
    for (int rank = 0; rank < size_; ++rank) {
      words.starts.push_back(static_cast<int>(starts[rank] / 8));
      words.counts.push_back(static_cast<int>((starts[rank + 1] - starts[rank]) / 8));
    }
    return words;
  };
  const Words out = words_of(sent_starts);
  const Words in = words_of(received_starts);
  agree();
  traffic_.add(Cargo::payload, sent_starts.back());
  communicator_->complete(MPI_Ialltoallv, sent, out.counts.data(), out.starts.data(), MPI_INT64_T, received,
                          in.counts.data(), in.starts.data(), MPI_INT64_T);
}

void World::gather(std::span<const std::byte> mine, std::byte* all, Cargo cargo) {
  agree();
  const int count = static_cast<int>(mine.size());
  if (size_ > 1) {
    traffic_.add(cargo, Index{count} * size_);
    communicator_->complete(MPI_Iallgather, mine.data(), count, MPI_BYTE, all, count, MPI_BYTE);
  } else {
    std::ranges::copy(mine, all);
  }
}

void World::gather_on_root(std::span<const std::byte> mine, std::span<std::byte> all) {
  if (size_ == 1) return gather(mine, all.data());
  agree();
  const int count = static_cast<int>(mine.size());
  traffic_.add(Cargo::control, std::ssize(all));
  communicator_->complete(MPI_Igather, mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, 0);
}

}  // namespace shardrun
