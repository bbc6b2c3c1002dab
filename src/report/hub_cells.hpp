#pragma once

#include <algorithm>

#include "report/hub_text.hpp"

// What the files behind hub_text.hpp share.
namespace gpuvigil::report {

using Row = std::vector<Page::Cell>;

// Null, or an empty list, where there is no such member.
const json::value& part(const json::value& object, std::string_view name);
const json::array& items(const json::value& object, std::string_view name);

std::optional<double> figure(const json::value& object, std::string_view name);
bool is_true(const json::value& object, std::string_view name);

// "2026-03-01 09:30:00", in UTC.
std::string time_cell(const json::value& object, std::string_view name);
Page::Cell status_cell(const json::value& object);
std::string action_cell(const json::value& object);

// "job 7 (alice), pod ml/train".
std::string workloads_cell(const json::value& object);

// Says so if any of them is simulated.
void write_simulated(Page& page, const json::array& objects);

// A first column marks the simulated rows among real ones. `row_of` gives the others.
template <typename RowOf>
void write_table(Page& page, const json::array& objects, Row heading, RowOf row_of) {
  const bool mixed = std::ranges::any_of(objects, [](const json::value& each) { return !is_true(each, "simulated"); });
  std::vector<Row> rows{std::move(heading)};
  for (const json::value& each : objects) {
    rows.push_back(row_of(each));
    if (mixed && is_true(each, "simulated")) rows.back().front().text += '*';
  }
  page.table(rows);
}

// How a GPU has done in its jobs. Nothing if it has run none.
void write_record(Page& page, const json::value& record);

// The first `most`, worst first.
void write_findings(Page& page, const json::array& findings, size_t most);

}  // namespace gpuvigil::report
