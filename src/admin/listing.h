#pragma once

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <ranges>
#include <string>
#include <vector>

#include "admin/json.h"

namespace fairlead::admin {

// Which rows of a list are wanted. Rows are chosen before they are written, so a long list costs little to look at.
struct Selection {
  enum class Order : uint8_t { oldest, newest, busiest };

  // From `?filter=TEXT&limit=N&order=NAME`. Throws std::invalid_argument.
  static Selection parse(std::string_view query);

  // Whether one of the texts holds the filter, in any letter case.
  bool matches(std::initializer_list<std::string_view> texts) const;

  // Leaves the first `limit` rows, in order.
  template <typename Row>
  void keep_first(std::vector<Row>& rows, auto key) const {
    const auto end = rows.begin() + static_cast<ptrdiff_t>(std::min(limit, rows.size()));
    std::partial_sort(rows.begin(), end, rows.end(), [&](const Row& a, const Row& b) { return key(a) < key(b); });
    rows.erase(end, rows.end());
  }

  std::string filter;  // in lower case
  size_t limit = std::numeric_limits<size_t>::max();
  Order order = Order::oldest;  // of streams
};

// The answer for any list: how many rows passed the filter, and the first of them.
std::string listing(size_t matched, const std::string& rows);

}  // namespace fairlead::admin
