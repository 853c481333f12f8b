#include "comm/communicator.hpp"

#include <array>
#include <map>

namespace shardrun {
namespace {

// MPI gives a reduction no context but its datatype, so each merge that is under way is listed by that.
struct Merging {
  Merge how;
  std::size_t bytes;
};
std::map<MPI_Datatype, Merging> mergings;
std::mutex mergings_mutex;

void apply_merge(void* from, void* into, int* count, MPI_Datatype* type) {
  if (*count == 0) return;
  const std::scoped_lock held(mergings_mutex);
  const auto [how, bytes] = mergings.at(*type);
  how({static_cast<const std::byte*>(from), bytes}, {static_cast<std::byte*>(into), bytes});
}

bool is_mpi_running() {
  if (!is_mpi_loaded()) return false;
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

}  // namespace

std::unique_lock<std::mutex> mpi_turn() {
  // A mutex alone is not fair: a thread that spins on it would starve the other.
  static std::mutex next;
  static std::mutex current;
  const std::scoped_lock queued(next);
  return std::unique_lock(current);
}

Communicator::Communicator(MpiHandle original) {
  if (!is_mpi_running())
    throw bad_input("a communicator was given, but MPI is not running, or is another MPI than shardrun was built for");
  MPI_Comm given = MPI_Comm_f2c(original);
  if (given == MPI_COMM_NULL) throw bad_input("the communicator is MPI_COMM_NULL");
  int is_inter = 0;
  check(MPI_Comm_test_inter(given, &is_inter));
  if (is_inter != 0) throw bad_input("the communicator is an intercommunicator");
  check(MPI_Comm_dup(given, &handle_));
}

Communicator::~Communicator() {
  const auto turn = mpi_turn();
  if (is_mpi_running()) MPI_Comm_free(&handle_);
}

void Communicator::check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw failure("MPI failed: {}", text.data());
}

int Communicator::rank() const {
  int rank = 0;
  check(MPI_Comm_rank(handle_, &rank));
  return rank;
}

int Communicator::size() const {
  int size = 0;
  check(MPI_Comm_size(handle_, &size));
  return size;
}

std::vector<int> Communicator::ranks_on_this_host() const {
  const int mine = rank();
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(handle_, MPI_COMM_TYPE_SHARED, mine, MPI_INFO_NULL, &host));
  int host_size = 0;
  MPI_Comm_size(host, &host_size);
  std::vector<int> ranks(host_size);
  check(MPI_Allgather(&mine, 1, MPI_INT, ranks.data(), 1, MPI_INT, host));
  MPI_Comm_free(&host);
  return ranks;
}

void Communicator::await(MPI_Request& request) {
  for (int is_done = 0; is_done == 0;) {
    const auto turn = mpi_turn();
    check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
  }
}

void Communicator::merge(std::span<std::byte> bytes, Merge how) const {
  MPI_Datatype whole = MPI_DATATYPE_NULL;  // one element, so that MPI cannot split it
  MPI_Op operation = MPI_OP_NULL;
  {
    const auto turn = mpi_turn();
    MPI_Type_contiguous(static_cast<int>(bytes.size()), MPI_BYTE, &whole);
    MPI_Type_commit(&whole);
    MPI_Op_create(apply_merge, 1, &operation);
    const std::scoped_lock held(mergings_mutex);
    mergings[whole] = {how, bytes.size()};
  }
  complete(MPI_Iallreduce, MPI_IN_PLACE, bytes.data(), 1, whole, operation);
  const auto turn = mpi_turn();
  {
    const std::scoped_lock held(mergings_mutex);
    mergings.erase(whole);
  }
  MPI_Op_free(&operation);
  MPI_Type_free(&whole);
}

}  // namespace shardrun
