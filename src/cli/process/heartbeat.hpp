// A thread that keeps the ranks in touch, whatever their main threads do. Beats pass between rank 0 and each other
// rank. They carry the news of a signal or a failure, and their absence ends the job.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "cli/process/watchdog.hpp"
#include "comm/mpi.hpp"
#include "comm/world.hpp"

namespace shardrun {

class Heartbeat final : public Monitor {
 public:
  Heartbeat(const World& world, Watchdog& watchdog);

  void announce_failure(int number) override;
  int latest_failure() const override { return latest_failure_; }
  // Of the ranks that call it at about the same time, one prints its cause.
  [[noreturn]] void abandon(const std::string& cause) override;

  // A collective call, after which no message is under way.
  void finish();

 private:
  struct News {
    int latest_failure = 0;
    bool stop_requested = false;
    bool claims_last_word = false;

    bool operator==(const News&) const = default;
  };
  struct Sending {
    News news;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  int size() const { return world_.size(); }
  bool is_partner(int other) const { return (rank_ == 0) != (other == 0); }

  void run(const std::stop_token& stop);
  // These need the turn in MPI.
  void beat();
  void check_partners();
  [[noreturn]] void end_job(const std::string& cause);
  void send(News news, int to);
  void receive();
  void listen();
  void listen_for(double seconds);

  int rank_;
  const World& world_;
  Timeouts timeouts_;
  Watchdog& watchdog_;
  std::atomic<int> latest_failure_ = 0;

  RunningClock clock_;
  std::vector<double> heard_at_;
  double told_at_ = 0;
  News told_;
  int lowest_claimant_;

  std::list<Sending> sending_;
  std::vector<std::int64_t> sent_to_;
  std::int64_t received_ = 0;
  std::jthread thread_;
};

}  // namespace shardrun
