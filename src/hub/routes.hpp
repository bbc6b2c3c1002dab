#pragma once

#include "hub/call.hpp"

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

void front_page(const Call& call);
void status_page(const Call& call);
void finding_page(const Call& call);

}  // namespace gpuvigil::hub::routes
