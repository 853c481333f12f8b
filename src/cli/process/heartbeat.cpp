#include "cli/process/heartbeat.hpp"

#include <cmath>
#include <condition_variable>

#include "cli/process/job_exit.hpp"
#include "cli/process/signals.hpp"
#include "comm/communicator.hpp"

namespace shardrun {
namespace {

constexpr int news_tag = 1;
// News needs up to three of these to pass from one rank, through rank 0, to the rest.
constexpr auto tick = std::chrono::milliseconds(20);

}  // namespace

Heartbeat::Heartbeat(const World& world, Watchdog& watchdog)
    : rank_(world.rank()),
      world_(world),
      timeouts_(world.timeouts()),
      watchdog_(watchdog),
      heard_at_(size()),
      lowest_claimant_(size()),
      sent_to_(size()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Heartbeat::announce_failure(int number) {
  const auto turn = mpi_turn();
  latest_failure_ = std::max<int>(latest_failure_, number);
}

void Heartbeat::abandon(const std::string& cause) {
  const auto turn = mpi_turn();
  end_job(cause);
}

void Heartbeat::finish() {
  thread_.request_stop();
  thread_.join();
  watchdog_.feed();
  // UCX warns of messages that were never received.
  std::int64_t due = 0;
  MPI_Reduce_scatter_block(sent_to_.data(), &due, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  while (received_ < due) receive();
  for (Sending& sending : sending_) MPI_Wait(&sending.request, MPI_STATUS_IGNORE);
}

void Heartbeat::run(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock held(mutex);
  std::condition_variable_any wake;
  while (!wake.wait_for(held, stop, tick, [&] { return stop.stop_requested(); })) {
    const auto turn = mpi_turn();
    listen();
    if (lowest_claimant_ < size()) exit_in_silence();
    beat();
    check_partners();
  }
}

void Heartbeat::beat() {
  const News news{latest_failure_, stop_signalled};
  if (news == told_ && clock_.read() - told_at_ < timeouts_.between_beats()) return;
  for (int other = 0; other < size(); ++other) {
    if (is_partner(other)) send(news, other);
  }
  told_ = news;
  told_at_ = clock_.read();
}

void Heartbeat::check_partners() {
  const double time = clock_.read();
  double longest_silence = 0;
  std::vector<std::string> silent;
  for (int other = 0; other < size(); ++other) {
    const double silence = is_partner(other) ? time - heard_at_[other] : 0;
    longest_silence = std::max(longest_silence, silence);
    if (silence > timeouts_.with_silent_rank() / 2) silent.push_back(rank_on_host(other, world_.host(other)));
  }
  if (longest_silence > timeouts_.with_silent_rank()) end_job(stopped_responding(silent, timeouts_.timeout));
}

// The turn is never given back, so the main thread completes no further collective.
void Heartbeat::end_job(const std::string& cause) {
  // Higher ranks hold back, so that few claims are sent when all miss rank 0 at once.
  listen_for(0.03 * std::log2(rank_ + 1));
  if (lowest_claimant_ == size()) {
    lowest_claimant_ = rank_;
    for (int other = 0; other < size(); ++other) {
      if (other != rank_) send({.claims_last_word = true}, other);
    }
    listen_for(0.15);
  }
  if (lowest_claimant_ == rank_) abort_saying(cause);
  exit_in_silence();
}

void Heartbeat::send(News news, int to) {
  Sending& sending = sending_.emplace_back(news);
  MPI_Isend(&sending.news, sizeof(News), MPI_BYTE, to, news_tag, MPI_COMM_WORLD, &sending.request);
  ++sent_to_[to];
}

void Heartbeat::receive() {
  News news;
  MPI_Status status{};
  MPI_Recv(&news, sizeof(News), MPI_BYTE, MPI_ANY_SOURCE, news_tag, MPI_COMM_WORLD, &status);
  ++received_;
  heard_at_[status.MPI_SOURCE] = clock_.read();
  latest_failure_ = std::max<int>(latest_failure_, news.latest_failure);
  if (news.stop_requested) stop_signalled = true;
  if (news.claims_last_word) lowest_claimant_ = std::min(lowest_claimant_, status.MPI_SOURCE);
}

void Heartbeat::listen() {
  // A probe that misses drives the network, so only the next one sees what has come.
  for (int misses = 0; misses < 2;) {
    int has_arrived = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, news_tag, MPI_COMM_WORLD, &has_arrived, MPI_STATUS_IGNORE);
    if (has_arrived != 0) receive();
    misses = has_arrived != 0 ? 0 : misses + 1;
  }
  sending_.remove_if([](Sending& sending) {
    int is_done = 0;
    MPI_Test(&sending.request, &is_done, MPI_STATUS_IGNORE);
    return is_done != 0;
  });
  watchdog_.feed();
}

void Heartbeat::listen_for(double seconds) {
  for (const double end = clock_.read() + seconds; clock_.read() < end;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    listen();
  }
}

}  // namespace shardrun
