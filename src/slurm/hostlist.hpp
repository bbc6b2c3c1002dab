#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvigil::slurm {

// "n[08-10,12],login" as its names. Empty if it is malformed, or comes to more than 65,536 names or 16 MB.
std::vector<std::string> expand_hostlist(std::string_view list);

// The reverse, in order, with each name once.
std::string fold_hostlist(const std::vector<std::string>& names);

// "0-2,5" as its numbers. None if it is malformed.
std::optional<std::vector<unsigned>> expand_numbers(std::string_view list);

// What follows `key`, such as "Account=", in a line of such pairs, up to the next space. Case is ignored.
std::optional<std::string_view> value_of(std::string_view line, std::string_view key);

}  // namespace gpuvigil::slurm
