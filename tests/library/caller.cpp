// Calls the shared library under mpirun, for tests/test_library.py.
//
//   library_caller FILE COLUMNS ROW...   FILE holds float32 rows, and rank r takes those from ROW[r] to ROW[r + 1].
//
// Each line of calls.txt is an operation, its inputs and NAME=VALUE options. "@" stands for the rank's rows, "#" for
// the first column of them, and RANK for the rank's number. SAME is a row of ones, and OWN a row of that number. With
// the word "stop", the last rank asks to stop. Rank r writes what it gets to r.txt: a line for each error, report or
// array, with the array's bytes in hexadecimal.
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <shardrun/session.hpp>
#include <sstream>

namespace {

using namespace shardrun;

std::string contents_of(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string environment() {
  std::string entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) entries += std::string(*entry) + '\0';
  return entries;
}

std::string process_state() {
  std::ostringstream state;
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    state << reinterpret_cast<void*>(action.sa_handler) << ' ' << sigismember(&blocked, number) << ' ';
  }
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof(cores), &cores);
  state << CPU_COUNT(&cores) << std::filesystem::current_path() << environment();
  return state.str();
}

void write_array(std::ostream& out, const Array& array) {
  constexpr std::array sizes{1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2};
  out << array.first_row << ' ' << std::hex << std::setfill('0');
  const auto* bytes = static_cast<const unsigned char*>(array.data.get());
  for (const unsigned byte : std::span(bytes, array.size() * sizes.at(static_cast<std::size_t>(array.dtype))))
    out << std::setw(2) << byte;
  out << std::dec << '\n';
}

void make_calls(const ArrayView& rows, int rank, int ranks) {
  bool stops = false;
  Session session({.communicator = MPI_Comm_c2f(MPI_COMM_WORLD), .threads = 2, .should_stop = [&] { return stops; }});
  const float one = 1;
  const auto own = static_cast<float>(rank);
  const auto operand = [&](const std::string& word) -> Operand {
    if (word == "@") return rows;
    if (word == "SAME") return ArrayView{&one, rows.dtype, {1, rows.shape[1]}, {0, 0}};
    if (word == "OWN") return ArrayView{&own, rows.dtype, {1, rows.shape[1]}, {0, 0}};
    if (word == "#") return ArrayView{rows.data, rows.dtype, {rows.shape[0]}, {4 * rows.shape[1]}};
    return word == "RANK" ? std::to_string(rank) : word;
  };
  std::ofstream out(std::to_string(rank) + ".txt");
  std::ifstream calls("calls.txt");
  int number = 0;
  for (std::string line; std::getline(calls, line); ++number) {
    std::istringstream words(line);
    std::string operation;
    words >> operation;
    std::vector<Operand> inputs;
    Arguments options;
    stops = false;
    for (std::string word; words >> word;) {
      if (const auto equals = word.find('='); equals != std::string::npos) {
        options[word.substr(0, equals)] = operand(word.substr(equals + 1));
      } else if (word == "stop") {
        stops = rank + 1 == ranks;
      } else {
        inputs.push_back(operand(word));
      }
    }
    try {
      const Result result = session.run(operation, inputs, options);
      out << number << " report 0 " << result.report << '\n';
      for (const auto& [name, array] : result.arrays) write_array(out << number << ' ' << name << ' ', array);
    } catch (const Error& error) {
      out << number << " error " << static_cast<int>(error.code()) << ' ' << error.what() << '\n';
    }
  }
}

int run(const std::vector<std::string>& arguments) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string bytes = contents_of(arguments.at(0).c_str());
  const std::int64_t columns = std::stoll(arguments.at(1));
  const std::int64_t first = std::stoll(arguments.at(2 + rank));
  const std::int64_t end = std::stoll(arguments.at(3 + rank));
  // A copy, so that a read beyond the shard does not find the right values.
  const std::string shard = bytes.substr(4 * first * columns, 4 * (end - first) * columns);

  const std::string before = process_state();
  make_calls({shard.data(), Dtype::float32, {end - first, columns}}, rank, ranks);
  return process_state() == before ? 0 : 4;
}

}  // namespace

int main(int argc, char** argv) {
  // The kernel's copy is from before the library's static initialisers ran.
  if (environment() != contents_of("/proc/self/environ")) return 3;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = run({argv + 1, argv + argc});
  MPI_Finalize();
  std::_Exit(status);  // a leak checker would report Open MPI's own leaks
}
