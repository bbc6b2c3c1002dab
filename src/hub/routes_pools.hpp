#pragma once

#include "hub/call.hpp"

namespace gpuvigil::hub {

// Throws a Refusal unless the first argument names a pool that the caller may see.
const PoolUsage& pool_named(const Call& call);

json::object counts_json(const SlotCounts& counts);
json::array profiles_json(const CountsByProfile& profiles);

namespace routes {

void pools(const Call& call);
void pool(const Call& call);
void put_pool(const Call& call);
void delete_pool(const Call& call);
void pool_nodes(const Call& call);
void pool_slots(const Call& call);

void projects(const Call& call);
void project(const Call& call);
void put_project(const Call& call);
void delete_project(const Call& call);

}  // namespace routes
}  // namespace gpuvigil::hub
