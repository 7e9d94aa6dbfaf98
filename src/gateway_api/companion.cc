#include "gateway_api/companion.h"

#include <format>

#include "gateway_api/report.h"
#include "gateway_api/status_writer.h"

namespace fairlead::gateway_api {
namespace {

class GatewayApi final : public ingress::Companion {
 public:
  explicit GatewayApi(ingress::Resources& resources) : store_(resources.store), translator_(resources) {}

 private:
  void write_status_with(kube::ApiClient& api, kube::Publisher& publisher) override {
    writer_.emplace(api, publisher, store_, translator_);
  }

  News update(const std::vector<kube::Change>& changes, const proxy::RouteTable& table) override {
    std::set<uint16_t> taken;
    for (const auto& [port, service] : table.tcp_services) taken.insert(port);
    return act_on(translator_.update(changes, taken));
  }

  News set_refused_ports(const std::set<uint16_t>& ports) override {
    return act_on(translator_.set_refused_ports(ports));
  }

  void add_to(proxy::RouteTable& table) const override { translator_.sites().add_to(table); }

  std::vector<kube::Problem> problems() const override {
    std::vector<kube::Problem> all;
    for (const auto& [id, findings] : problems_) {
      for (const ingress::Finding& finding : findings) all.push_back(located(id, finding));
    }
    return all;
  }

  std::vector<ingress::Report::Object> report(const proxy::RouteTable& table) const override {
    return report_on(translator_, table);
  }

  News act_on(const Translator::News& translated) {
    News news{translated.table_changed};
    for (const kube::Change& id : translated.touched) {
      if (writer_) writer_->review(id);
      const auto before = problems_.extract(id);
      for (const ingress::Finding& finding : translator_.findings_of(id)) {
        if (!finding.is_problem() || ingress::is_about_waiting(finding)) continue;
        problems_[id].push_back(finding);
        if (!before || !std::ranges::contains(before.mapped(), finding))
          news.fresh_problems.push_back(located(id, finding));
      }
    }
    return news;
  }

  kube::Problem located(const kube::Change& id, const ingress::Finding& finding) const {
    const kube::Packed* object = store_.packed(id.kind, id.key);
    const bool in_file = object && !object->origin.from_cluster();
    return {std::format("{}{} {}", in_file ? object->origin.text() + ": " : "", name_of(id.kind), id.key.text()),
            finding.text() + (finding.verdict == Verdict::closed ? "; that is closed" : "")};
  }

  kube::Store& store_;
  Translator translator_;
  std::optional<StatusWriter> writer_;
  std::map<kube::Change, Findings> problems_;
};

}  // namespace

std::unique_ptr<ingress::Companion> make_companion(ingress::Resources& resources) {
  return std::make_unique<GatewayApi>(resources);
}

}  // namespace fairlead::gateway_api
