#pragma once

#include "report/hub_text.hpp"

// What the files behind hub_text.hpp share.
namespace gpuvigil::report {

using Row = std::vector<Page::Cell>;

// Null, or an empty list, where there is no such member.
const json::value& part(const json::value& object, std::string_view name);
const json::array& items(const json::value& object, std::string_view name);

bool is_true(const json::value& object, std::string_view name);

// "2026-03-01 09:30:00", in UTC.
std::string time_cell(const json::value& object, std::string_view name);
Page::Cell status_cell(const json::value& object);
std::string action_cell(const json::value& object);

// "job 7 (alice), pod ml/train".
std::string workloads_cell(const json::value& object);

// Says so if any of them is simulated.
void write_simulated(Page& page, const json::array& objects);

// The first `most`, worst first.
void write_findings(Page& page, const json::array& findings, size_t most);

}  // namespace gpuvigil::report
