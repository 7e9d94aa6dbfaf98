#include "ingress/controller.h"

#include <format>

#include "ingress/companion.h"
#include "ingress/translator.h"
#include "kube/publisher.h"
#include "net/diagnostics.h"

namespace fairlead::ingress {
namespace {

using namespace std::chrono_literals;

// How long the first table waits for the next of its Secrets.
constexpr auto kStartPatience = 10s;
// After a change, others are gathered for as long as it took to apply, so a burst makes few tables.
constexpr auto kLongestPause = 20ms;
constexpr auto kClusterCaPoll = 2s;

std::string reason_for(Verdict verdict) {
  if (verdict == Verdict::closed) return "RouteClosed";
  return verdict == Verdict::broken ? "RouteBroken" : "Ignored";
}

std::string message_for(const Finding& finding) {
  return finding.text() + (finding.verdict == Verdict::closed ? "; its routes are closed" : "");
}

}  // namespace

class Controller::Parts {
 public:
  Parts(Options options, MakeCompanion make_companion, Publish publish)
      : options_(std::move(options)),
        publish_(std::move(publish)),
        sources_(source_options(options_), [this](const auto& changes) { on_change(changes); }),
        translator_(options_, sources_.store(), sources_.cluster_ca()),
        companion_(make_companion(translator_.resources())) {
    if (kube::ApiClient* api = sources_.api()) {
      const std::string& id = options_.election_id;
      publisher_.emplace(*api, sources_.store(), id.empty() ? options_.ingress_class + "-fairlead-leader" : id,
                         [this](const kube::Ingress& ingress) { return translator_.why_not_ours(ingress).empty(); });
      companion_->write_status_with(*api, *publisher_);
      cluster_ca_poll_.start(kClusterCaPoll);
      if (!options_.publish_status_addresses.empty()) publisher_->set_addresses(options_.publish_status_addresses);
    }
  }

  void resign(std::function<void()> done) { publisher_ ? publisher_->resign(std::move(done)) : done(); }

  std::vector<kube::Problem> problems() {
    std::vector<kube::Problem> all = sources_.problems();
    for (const Finding& finding : translator_.global_findings()) {
      if (finding.is_problem()) all.push_back({"settings", message_for(finding)});
    }
    for (const auto& [key, findings] : translator_.problems()) {
      for (const Finding& finding : findings) all.push_back({place_of(key), message_for(finding)});
    }
    std::ranges::move(companion_->problems(), std::back_inserter(all));
    return all;
  }

  void set_refused_ports(const std::set<uint16_t>& ports) { tell(companion_->set_refused_ports(ports)); }

 private:
  // Whether the table has changed.
  static bool tell(const Companion::News& news) {
    for (const kube::Problem& problem : news.fresh_problems) net::say(problem.text());
    return news.table_changed;
  }

  void on_change(const std::vector<kube::Change>& changes) {
    has_objects_ = true;
    changes_.insert(changes_.end(), changes.begin(), changes.end());
    if (!pause_.running()) apply_changes();
  }

  void apply_changes() {
    const net::Time start = net::Clock::now();
    const bool any = !changes_.empty();
    Translator::News news = translator_.update(changes_);
    news.table_changed |= tell(companion_->update(std::exchange(changes_, {}), translator_.table()));
    act_on(news);
    follow_published_service();
    if (any) pause_.start(std::min<net::Duration>(net::Clock::now() - start, kLongestPause));
  }

  void act_on(const Translator::News& news) {
    for (const Finding& problem : news.fresh_global_problems) net::say(message_for(problem));
    for (const auto& ingress : news.ingresses) {
      for (const Finding& problem : ingress.fresh) net::say(place_of(ingress.key) + ": " + message_for(problem));
    }
    if (!serving_ && !is_impatient_ && sources_.store().any_pending()) {
      start_deadline_.start(kStartPatience);
    } else if (news.table_changed || !serving_) {
      serving_ = true;
      start_deadline_.stop();
      auto table = std::make_shared<proxy::RouteTable>(translator_.table());
      companion_->add_to(*table);
      publish_(std::move(table));
    }
    if (serving_ && translator_.waiting() && !tick_.running()) tick_.start(1s);
    if (publisher_) tell_cluster(news, *publisher_);
  }

  static void tell_cluster(const Translator::News& news, kube::Publisher& publisher) {
    for (const auto& ingress : news.ingresses) {
      std::vector<kube::Warning> warnings;
      warnings.reserve(ingress.problems.size());
      for (const Finding& problem : ingress.problems)
        warnings.push_back({reason_for(problem.verdict), message_for(problem)});
      if (ingress.is_ours) {
        publisher.claim(ingress.key, std::move(warnings));
      } else {
        publisher.disclaim(ingress.key);
      }
    }
  }

  std::string place_of(const kube::Key& key) {
    const auto* ingress = sources_.store().find<kube::Ingress>(key.ns, key.name);
    const bool in_file = ingress && !ingress->origin.from_cluster();
    return std::format("{}Ingress {}", in_file ? ingress->origin.text() + ": " : "", key.text());
  }

  void follow_cluster_ca() {
    cluster_ca_poll_.start(kClusterCaPoll);
    const std::string ca = sources_.cluster_ca();
    if (std::exchange(translator_.resources().cluster_ca, ca) == ca) return;
    net::say("reloaded the cluster's CA");
    if (has_objects_) on_change({{kube::Kind::service, api_server_service()}});
  }

  void follow_published_service() {
    if (!publisher_ || options_.publish_service.empty()) return;
    const kube::Key key = key_of(options_.publish_service);
    const auto* service = sources_.store().find<kube::Service>(key.ns, key.name);
    if (!std::exchange(published_service_missing_, !service) && !service) {
      net::say(std::format("--publish-service: Service {} is not found, so no status is written", key.text()));
    }
    // Until a load balancer is first there, the addresses that another controller left may still work.
    if (service && (published_ || !service->public_addresses.empty()) && published_ != service->public_addresses) {
      published_ = service->public_addresses;
      publisher_->set_addresses({service->public_addresses.str()});
    }
  }

  Options options_;
  Publish publish_;
  kube::Sources sources_;
  Translator translator_;
  std::optional<kube::Publisher> publisher_;
  std::unique_ptr<Companion> companion_;
  std::vector<kube::Change> changes_;
  std::optional<kube::Text> published_;
  bool published_service_missing_ = false;
  bool has_objects_ = false;
  bool serving_ = false;
  bool is_impatient_ = false;
  net::Timer pause_{[this] {
    if (!changes_.empty()) apply_changes();
  }};
  net::Timer cluster_ca_poll_{[this] { follow_cluster_ca(); }};
  net::Timer tick_{[this] { act_on(translator_.tick()); }};
  net::Timer start_deadline_{[this] {
    is_impatient_ = true;
    act_on(translator_.tick());
  }};
};

Controller::Controller(Options options, MakeCompanion make_companion, Publish publish)
    : parts_(std::make_unique<Parts>(std::move(options), make_companion, std::move(publish))) {}

Controller::~Controller() = default;

void Controller::resign(std::function<void()> done) { parts_->resign(std::move(done)); }
std::vector<kube::Problem> Controller::problems() const { return parts_->problems(); }
void Controller::set_refused_ports(const std::set<uint16_t>& ports) { parts_->set_refused_ports(ports); }

}  // namespace fairlead::ingress
