#pragma once

#include <cmath>
#include <set>

#include "runner/worker/worker.hpp"

namespace tensorvet {

// One worker process, and the watch that is kept on it.
class Connection {
 public:
  // The limits and the log must outlive it.
  Connection(const Command& command, const WorkerLimits& limits, WorkerLog& log);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // It is sent while a reply is awaited.
  void post(const Bytes& request);

  bool is_busy() const { return awaited_ > 0; }

  // Whether it is asked for this operator in these dtypes for the first time.
  bool is_first_call(const Case& the_case);

  // The next message, which lasts until the next call. After a failure the worker is gone.
  // Past `usual_seconds` it is overdue, though it is given `seconds`.
  std::variant<ByteView, Failure> await(double seconds, double usual_seconds = INFINITY);

  // Ends the worker. An empty `what` says that it has died by itself.
  Failure stopped(Kind kind, const std::string& what, double patience_seconds = 0);

 private:
  ByteView take_message();
  Failure hung(double seconds);
  Failure crashed();
  bool wait_and_receive();
  size_t send_some(ByteView bytes);
  bool receive_some();
  uint64_t announced_size() const;
  bool has_message() const;
  bool read_output();
  std::optional<Failure> watch();

  const WorkerLimits& limits_;
  WorkerLog& log_;
  Descriptor channel_;
  Descriptor output_;
  std::unique_ptr<Process> process_;
  Bytes buffer_ = Bytes(size_t{1} << 16);
  Bytes outgoing_;
  size_t sent_ = 0;
  Bytes incoming_;
  size_t taken_ = 0;
  size_t awaited_ = 1;  // At first, the greeting.
  bool is_paused_ = false;
  std::string tail_;  // Of what it has printed since it was last idle.
  std::set<std::tuple<std::string, bool, std::vector<DType>>> called_;
  Clock::time_point first_posted_;
  Clock::time_point next_watch_;
};

}  // namespace tensorvet
