// Every RapidCheck property has a fixed seed, unless RC_PARAMS="seed=N max_success=M" explores further.
#include <cstdlib>

namespace gpuvigil::test {
namespace {

[[gnu::constructor]] void seed_properties() { setenv("RC_PARAMS", "seed=20260303 max_success=300", 0); }

}  // namespace
}  // namespace gpuvigil::test
