// Two members of an ensemble run side by side, the even ranks as one and the odd ranks as the other. Each member
// reduces and clusters the particles that its ranks hold in memory.
//
//   mpirun -np 4 ./ensemble
#include <mpi.h>

#include <cstdio>
#include <shardrun/session.hpp>
#include <sstream>

namespace {

constexpr std::int64_t dimensions = 3;

// Stands for a simulation: positions in four clumps. Later ranks hold more particles.
std::vector<float> make_particles(int member, int rank) {
  std::vector<float> positions;
  for (int particle = 0; particle < 1000 + 337 * rank; ++particle) {
    for (int axis = 0; axis < dimensions; ++axis) {
      const int scatter = (particle * (31 + axis) + 17 * rank + 5 * member) % 101;
      positions.push_back(static_cast<float>(1000 * ((particle + axis) % 4) + scatter) / 100);
    }
  }
  return positions;
}

template <class T>
void print(int member, const std::string& name, std::span<const T> values) {
  std::ostringstream line;
  line.precision(17);
  line << "member " << member << ' ' << name;
  for (const T value : values) line << ' ' << value;
  std::puts(line.str().c_str());
  std::fflush(stdout);
}

void analyse(int member, MPI_Comm ranks) {
  shardrun::Session session({.communicator = MPI_Comm_c2f(ranks)});
  const std::vector<float> positions = make_particles(member, session.rank());
  const auto shard = shardrun::view_of(positions.data(), {std::ssize(positions) / dimensions, dimensions});

  // Results that combine all the rows are on every rank.
  const shardrun::Result moments = session.run("reduce", {shard}, {{"stats", "mean,var"}, {"axis", "0"}});
  const shardrun::Result clusters = session.run("kmeans", {shard}, {{"k", "4"}, {"seed", "7"}});
  if (session.rank() == 0) {
    print(member, "mean", moments["mean"].values<double>());
    print(member, "var", moments["var"].values<double>());
    print(member, "centroids", clusters["centroids"].values<double>());
  }
  // Each rank has the labels of its own particles.
  const shardrun::Array& labels = clusters["labels"];
  print(member, "labels@" + std::to_string(labels.first_row), labels.values<std::int32_t>().first(12));
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int member = rank % 2;
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, member, rank, &ranks);

  int status = 0;
  try {
    analyse(member, ranks);
  } catch (const shardrun::Error& error) {  // every rank of the member gets the same one
    std::fprintf(stderr, "ensemble: %s\n", error.what());
    status = 1;
  }
  MPI_Comm_free(&ranks);
  MPI_Finalize();
  return status;
}
