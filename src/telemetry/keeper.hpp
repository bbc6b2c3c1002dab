#pragma once

#include <functional>

#include "telemetry/intake.hpp"

namespace gpuvigil::telemetry {

// A place where history goes: this disk, or a remote engine. The calls are those of Archive, on the loop's thread.
class Keeper {
 public:
  virtual ~Keeper() = default;

  virtual Intake& intake() = 0;
  virtual void tend(int64_t now) = 0;
  virtual void query(Query query, std::function<void(Result<Series>)> done) = 0;
  virtual void flush(std::function<void()> done) = 0;

  // Adds its own.
  virtual void count(Figures& figures) const = 0;
};

}  // namespace gpuvigil::telemetry
