#pragma once

#include "hub/call.hpp"

namespace gpuvigil::hub {

class Checker;
class Gate;

// What the routes for a browser need beside the call. It lasts until the route's function returns.
struct Desk {
  const net::Request& request;
  Gate& gate;
  Checker& checker;
};

}  // namespace gpuvigil::hub

// A function for each route. api.cpp says who may call it.
namespace gpuvigil::hub::routes {

void fleet(const Call& call);
void nodes(const Call& call);
void node(const Call& call);
void forget_node(const Call& call);
void gpus(const Call& call);
void gpu(const Call& call);
void events(const Call& call);

void workloads(const Call& call);
void workload(const Call& call);

void findings(const Call& call);
void finding(const Call& call);
void acknowledge(const Call& call);
void unacknowledge(const Call& call);
void silence(const Call& call);
void unsilence(const Call& call);
void clear(const Call& call);
void unclear(const Call& call);

void history(const Call& call);

void audit(const Call& call);
void test_alerts(const Call& call);

void join(const Call& call);
void report(const Call& call);

void map(const Call& call);
void search(const Call& call);
void check(const Call& call, const Desk& desk);

void session(const Call& call);
void sign_in(const Call& call, const Desk& desk);
void sign_out(const Call& call, const Desk& desk);

void page(const Call& call, const Desk& desk);
void asset(const Call& call, const Desk& desk);

}  // namespace gpuvigil::hub::routes
