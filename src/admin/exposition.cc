#include "admin/exposition.h"

#include <format>
#include <ranges>
#include <span>

namespace fairlead::admin {
namespace {

using net::Histogram;

// Each label ends with a comma. Being constants, the values need no escapes.
std::string labels_of(const net::MetricSpec& spec, size_t series) {
  std::string text;
  for (const net::Label& label : std::views::reverse(spec.labels)) {
    text.insert(0, std::format(R"({}="{}",)", label.name, label.values[series % label.values.size()]));
    series /= label.values.size();
  }
  return text;
}

std::string sample_line(std::string_view name, std::string_view suffix, std::string labels, const std::string& value) {
  if (!labels.empty()) labels.insert(0, "{").back() = '}';
  return std::format("fairlead_{}{}{} {}\n", name, suffix, labels, value);
}

std::string seconds_text(int64_t microseconds) {
  return std::format("{:.15g}", static_cast<double>(microseconds) / 1e6);
}

std::string histogram_lines(std::string_view name, const std::string& labels, std::span<const int64_t> cells) {
  constexpr auto& kBounds = Histogram::kBoundsInMicroseconds;
  std::string lines;
  int64_t count = 0;
  for (size_t i = 0; i <= kBounds.size(); ++i) {
    count += cells[i];
    const std::string bound = i < kBounds.size() ? seconds_text(kBounds[i]) : "+Inf";
    lines += sample_line(name, "_bucket", std::format(R"({}le="{}",)", labels, bound), std::to_string(count));
  }
  return lines + sample_line(name, "_sum", labels, seconds_text(cells.back())) +
         sample_line(name, "_count", labels, std::to_string(count));
}

}  // namespace

std::string exposition(const std::vector<net::MetricReading>& readings) {
  constexpr auto kTypes = std::to_array<std::string_view>({"counter", "gauge", "histogram"});
  std::string text;
  for (const auto& [spec, cells] : readings) {
    if (cells.empty()) continue;
    text += std::format("# HELP fairlead_{0} {1}\n# TYPE fairlead_{0} {2}\n", spec.name, spec.help,
                        kTypes[static_cast<size_t>(spec.type)]);
    const bool histogram = spec.type == net::MetricSpec::Type::histogram;
    const size_t width = histogram ? Histogram::kCells : 1;
    for (size_t series = 0; series < cells.size() / width; ++series) {
      const std::string labels = labels_of(spec, series);
      text += histogram ? histogram_lines(spec.name, labels, std::span(cells).subspan(series * width, width))
                        : sample_line(spec.name, "", labels, std::to_string(cells[series]));
    }
  }
  return text;
}

}  // namespace fairlead::admin
