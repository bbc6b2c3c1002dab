#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "net/worker.hpp"
#include "telemetry/block.hpp"
#include "telemetry/endpoint.hpp"
#include "telemetry/promql.hpp"

namespace gpuvigil::telemetry {

// Answers queries from a remote engine, a few at a time. Parsing is on a thread of its own.
class RemoteReader {
 public:
  RemoteReader(net::Loop& loop, Endpoint endpoint);

  // `unsent` are the GPU's blocks that the engine may lack.
  void query(const Query& query, std::vector<Block> unsent, int64_t now, std::function<void(Result<Series>)> done);

 private:
  struct Job {
    Query query;
    std::vector<Block> unsent;
    std::function<void(Result<Series>)> done;
    std::vector<Stretch> stretches;  // Still to ask for.
    size_t refetches = 0;
    Samples raw;
    Samples rolled;
    std::unique_ptr<net::HttpClient> client;
  };
  using Shared = std::shared_ptr<Job>;

  void start_next();
  void step(const Shared& job);
  void take(const Shared& job, const Stretch& stretch, Samples samples);
  void finish(const Shared& job, Result<Series> result);

  net::Loop& loop_;
  Endpoint endpoint_;
  std::deque<Shared> waiting_;
  std::vector<Shared> running_;
  net::Worker worker_;
};

}  // namespace gpuvigil::telemetry
