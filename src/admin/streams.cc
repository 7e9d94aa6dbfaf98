#include "admin/streams.h"

#include <format>
#include <mutex>

#include "client/backend.h"
#include "http/json_text.h"
#include "net/random.h"

namespace fairlead::admin {
namespace {

constexpr size_t kFailuresShown = 50;

// Runs `gather` on every loop, and then `done` on this one, which must outlive the others.
template <typename Part>
void survey(std::function<Part()> gather, std::function<void(std::vector<Part>&)> done) {
  struct Collection {
    ~Collection() {
      home.post([finish = std::move(finish), parts = std::move(parts)]() mutable { finish(parts); });
    }

    net::Loop& home = net::Loop::current();
    std::function<void(std::vector<Part>&)> finish;
    std::mutex mutex;
    std::vector<Part> parts;
  };
  auto collection = std::make_shared<Collection>();
  collection->finish = std::move(done);
  net::Loop::run_everywhere([collection, gather = std::move(gather)] {
    Part part = gather();
    const std::lock_guard lock(collection->mutex);
    collection->parts.push_back(std::move(part));
  });
}

void for_each_stream(auto visit) {
  for (net::Resident& resident : net::Loop::current().residents()) {
    net::OpenStream stream;
    if (resident.describe(stream)) visit(resident, stream);
  }
}

// No two streams have had both the same place and the same start, so a stream need not store an id.
std::string id_of(const net::Resident& resident, const net::OpenStream& stream) {
  static const uint64_t secret = net::random_bits();
  const std::array<uint64_t, 2> identity = {reinterpret_cast<uintptr_t>(&resident),
                                            static_cast<uint64_t>(stream.start.time_since_epoch().count())};
  const uint64_t hash = client::stable_hash({reinterpret_cast<const char*>(identity.data()), sizeof identity}, secret);
  return std::format("{:012x}", hash >> 16);
}

std::string address_text(const net::Address& address) {
  if (address.port != 0) return address.text();
  return address.is_wildcard() ? "" : address.ip_text();
}

std::string backend_of(const auto& stream) {
  return stream.backend_name.empty() ? address_text(stream.backend) : std::string(stream.backend_name);
}

int64_t milliseconds_since(net::Time time) {
  return std::max<int64_t>((net::Loop::current().now() - time) / std::chrono::milliseconds(1), 0);
}

std::string stream_json(const net::Resident& resident, const net::OpenStream& stream) {
  return Json()
      .text("id", id_of(resident, stream))
      .text("kind", stream.kind)
      .text("user", stream.user)
      .text("client", address_text(stream.client))
      .text("route", stream.route)
      .text("host", stream.host)
      .text("path", stream.path)
      .text("backend", backend_of(stream))
      .text("request_id", stream.request_id)
      .number("age_ms", milliseconds_since(stream.start))
      .number("bytes_in", stream.bytes_in)
      .number("bytes_out", stream.bytes_out)
      .end();
}

bool is_selected(const net::Resident& resident, const net::OpenStream& stream, const Selection& selection) {
  if (selection.matches(
          {stream.kind, stream.user, stream.route, stream.host, stream.path, stream.request_id, stream.backend_name})) {
    return true;
  }
  // These take time to spell out, which a worker is spared unless the filter could be part of one.
  return selection.filter.find_first_not_of("0123456789abcdef.:[]") == std::string::npos &&
         selection.matches({address_text(stream.client), backend_of(stream), id_of(resident, stream)});
}

int64_t rank_of(const net::OpenStream& stream, Selection::Order order) {
  if (order == Selection::Order::busiest) return -static_cast<int64_t>(stream.bytes_in + stream.bytes_out);
  return stream.start.time_since_epoch().count() * (order == Selection::Order::newest ? -1 : 1);
}

struct StreamRows {
  struct Row {
    std::pair<int64_t, net::Resident*> rank;  // the second part only keeps ties in a steady order
    std::string json{};
  };

  void keep_first(const Selection& selection) {
    selection.keep_first(rows, [](const Row& row) { return row.rank; });
  }

  size_t matched = 0;
  std::vector<Row> rows;
};

StreamRows streams_here(const Selection& selection) {
  StreamRows found;
  for_each_stream([&](net::Resident& resident, const net::OpenStream& stream) {
    if (is_selected(resident, stream, selection)) found.rows.push_back({{rank_of(stream, selection.order), &resident}});
  });
  found.matched = found.rows.size();
  found.keep_first(selection);
  for (StreamRows::Row& row : found.rows) {
    net::OpenStream stream;
    row.rank.second->describe(stream);
    row.json = stream_json(*row.rank.second, stream);
  }
  return found;
}

Census census_here() {
  Census census{{}, net::recent_failures()};
  for_each_stream([&](const net::Resident&, const net::OpenStream& stream) { ++census.streams[stream.kind]; });
  return census;
}

// Each loop has its own entry for the same reason and route.
std::vector<net::Failure> merged(std::vector<net::Failure> failures) {
  std::ranges::sort(failures, std::greater(), &net::Failure::time);
  std::vector<net::Failure> distinct;
  for (net::Failure& failure : failures) {
    const auto same = std::ranges::find_if(distinct, [&](const net::Failure& kept) {
      return kept.reason == failure.reason && kept.route == failure.route;
    });
    if (same != distinct.end()) {
      same->count += failure.count;
    } else if (distinct.size() < kFailuresShown) {
      distinct.push_back(std::move(failure));
    }
  }
  return distinct;
}

bool close_here(const std::string& id) {
  net::Resident* found = nullptr;
  for_each_stream([&](net::Resident& resident, const net::OpenStream& stream) {
    if (!found && id_of(resident, stream) == id) found = &resident;
  });
  if (found) found->on_close_request();
  return found != nullptr;
}

}  // namespace

void take_census(std::function<void(Census)> done) {
  survey<Census>(census_here, [done = std::move(done)](std::vector<Census>& parts) {
    Census all;
    for (Census& part : parts) {
      for (const auto& [kind, count] : part.streams) all.streams[kind] += count;
      std::ranges::move(part.failures, std::back_inserter(all.failures));
    }
    all.failures = merged(std::move(all.failures));
    done(std::move(all));
  });
}

void list_streams(const Selection& selection, std::function<void(std::string)> done) {
  survey<StreamRows>([selection] { return streams_here(selection); },
                     [selection, done = std::move(done)](std::vector<StreamRows>& parts) {
                       StreamRows all;
                       for (StreamRows& part : parts) {
                         all.matched += part.matched;
                         std::ranges::move(part.rows, std::back_inserter(all.rows));
                       }
                       all.keep_first(selection);
                       done(listing(all.matched, http::json_array(all.rows, [](const auto& row) { return row.json; })));
                     });
}

void close_stream(const std::string& id, std::function<void(bool)> done) {
  survey<bool>([id] { return close_here(id); },
               [done = std::move(done)](const std::vector<bool>& found) {
                 done(std::find(found.begin(), found.end(), true) != found.end());
               });
}

std::string failure_json(const net::Failure& failure) {
  return Json()
      .text("reason", failure.reason)
      .text("cause", failure.cause)
      .number("count", failure.count)
      .number("age_ms", milliseconds_since(failure.time))
      .text("kind", failure.kind)
      .text("user", failure.user)
      .text("client", address_text(failure.client))
      .text("route", failure.route)
      .text("host", failure.host)
      .text("path", failure.path)
      .text("backend", backend_of(failure))
      .text("request_id", failure.request_id)
      .end();
}

}  // namespace fairlead::admin
