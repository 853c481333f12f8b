// The ranks of a run, and their collectives. With no communicator there is one rank, and MPI is never called.
//
// Errors travel with the collectives: each begins by asking whether any rank has failed. A rank that fails goes
// straight to fail(), which answers that question in whichever collective the others reach next. So no rank is left
// waiting, and all of them end with the same error.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "comm/hooks.hpp"
#include "comm/mpi_library.hpp"
#include "comm/timeouts.hpp"
#include "comm/traffic.hpp"
#include "core/error.hpp"

namespace shardrun {

class Communicator;

// A communicator as MPI_Comm_c2f() gives it, which spares this header mpi.h.
using MpiHandle = int;

// Must be associative and commutative, and must not throw. It may run on any thread that is in MPI.
using Merge = void (*)(std::span<const std::byte> from, std::span<std::byte> into);

std::string host_name();
std::string rank_on_host(int rank, const std::string& host);

// Only World::combine() offers bit_or.
enum class Combine : std::uint8_t { sum, min, bit_or };

// One thread at a time may use it.
class World {
 public:
  // A collective call, which duplicates the communicator.
  explicit World(std::optional<MpiHandle> communicator = {}, Hooks hooks = {}, Timeouts timeouts = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  void use_monitor(Monitor& monitor) { monitor_ = &monitor; }

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_launched() const { return communicator_ != nullptr; }
  bool is_root() const { return rank_ == 0; }
  // The ranks on this host, in order, and this one's place among them.
  const std::vector<int>& neighbours() const { return neighbours_; }
  int local_rank() const;
  const std::string& host(int rank) const { return hosts_[rank]; }
  Timeouts timeouts() const { return timeouts_; }
  const Hooks& hooks() const { return hooks_; }

  // Logs a message once, not once a rank.
  void say(std::string_view message) const;

  // Any thread may call these three.
  bool stop_requested() const { return hooks_.should_stop(); }
  Error stopped() const { return {Exit::stopped, hooks_.stop_message}; }
  void throw_if_stopped() const {
    if (stop_requested()) throw stopped();
  }

  // Throws if a rank has failed.
  void agree();
  // Tells the others of this rank's error, and returns the one that all report: that of the lowest rank that failed,
  // where any other error counts before Exit::stopped.
  Error fail(const Error& error);
  // The same, after which collectives work again.
  Error recover(const Error& error) {
    Error agreed = fail(error);
    has_agreed_error_ = false;
    return agreed;
  }
  // Throws if a rank has failed, without waiting for the others. For long work between collectives.
  void poll() const;
  // For a failure that may keep other ranks from their next collective. The monitor ends the job; without one it
  // throws.
  [[noreturn]] void abandon(const Error& error);

  // Waits for every rank, failed or not.
  void barrier();
  void combine(std::span<std::int64_t> words, Combine how, Cargo cargo = Cargo::control);
  Index combined(Index value, Combine how);
  void broadcast(std::span<std::byte> bytes);
  std::string roots_text(std::string text);
  void gather(std::span<const std::byte> mine, std::byte* all, Cargo cargo = Cargo::control);
  // Leaves every rank with the merge of all ranks' bytes. Unlike a gather, it needs no more room for more ranks.
  void merge(std::span<std::byte> bytes, Merge how);

  std::vector<std::string> gather_texts(const std::string& mine);
  // Sends each rank its bytes, and returns what each has sent to this one.
  std::vector<std::string> exchange(std::vector<std::string> to_each);
  // The same without copies, where the ranks know the sizes. Both lists of starts have one for each rank and the end,
  // in bytes that are multiples of eight, up to 16 GiB.
  void exchange(const std::byte* sent, std::span<const Index> sent_starts, std::byte* received,
                std::span<const Index> received_starts);

  template <class T>
  std::vector<T> gather(const T& mine) {
    std::vector<T> all(size_);
    gather(std::as_bytes(std::span(&mine, 1)), reinterpret_cast<std::byte*>(all.data()));
    return all;
  }

  // Empty on the other ranks.
  template <class T>
  std::vector<T> gather_on_root(const T& mine) {
    std::vector<T> all(is_root() ? size_ : 0);
    gather_on_root(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  // So far, without the monitor and the sharing of errors.
  Traffic& traffic() { return traffic_; }

 private:
  void gather_on_root(std::span<const std::byte> mine, std::span<std::byte> all);
  void agree_while_combining(std::span<std::int64_t> words, Combine how);
  Error share_error(int failed_rank, const Error& mine);

  std::unique_ptr<Communicator> communicator_;
  Hooks hooks_;
  Timeouts timeouts_;
  Monitor* monitor_ = nullptr;
  bool has_agreed_error_ = false;
  int agreed_errors_ = 0;
  int rank_ = 0;
  int size_ = 1;
  std::vector<int> neighbours_{0};
  std::vector<std::string> hosts_;
  Traffic traffic_;
};

}  // namespace shardrun
