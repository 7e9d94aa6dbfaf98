#include "admin/listing.h"

#include <stdexcept>

#include "http/escapes.h"
#include "net/number.h"

namespace fairlead::admin {

Selection Selection::parse(std::string_view query) {
  Selection selection;
  selection.filter = net::to_lower(http::query_parameter(query, "filter").value_or(""));
  if (const auto text = http::query_parameter(query, "limit")) {
    const auto number = net::parse_number<size_t>(*text);
    if (!number) throw std::invalid_argument("limit must be a number");
    selection.limit = *number;
  }
  const std::string name = http::query_parameter(query, "order").value_or("oldest");
  if (name == "newest") {
    selection.order = Order::newest;
  } else if (name == "busiest") {
    selection.order = Order::busiest;
  } else if (name != "oldest") {
    throw std::invalid_argument("order must be oldest, newest or busiest");
  }
  return selection;
}

bool Selection::matches(std::initializer_list<std::string_view> texts) const {
  return filter.empty() || std::ranges::any_of(texts, [this](std::string_view text) {
           return !std::ranges::search(text, filter, {}, net::lower).empty();
         });
}

std::string listing(size_t matched, const std::string& rows) {
  return Json().number("matched", matched).raw("rows", rows).end();
}

}  // namespace fairlead::admin
