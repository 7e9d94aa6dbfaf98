#include "api_proxy/creation.h"

#include <format>

#include "api_proxy/forward.h"
#include "api_proxy/metadata.h"
#include "http/escapes.h"
#include "http/json_text.h"
#include "kube/json_spans.h"
#include "stream/endpoint.h"
#include "stream/reply.h"

namespace fairlead::api_proxy {
namespace {

using stream::Ending;

constexpr size_t kLargestRequest = 3 * 1024 * 1024;  // the API server's own limit
constexpr size_t kLargestAnswer = 32 * 1024 * 1024;
constexpr int kMostLooks = 5;
// No object has it, so it makes a conflict of an update; a write that creates ignores it.
constexpr std::string_view kImpossibleVersion = "1";

struct Message {
  http::Head head;
  std::string body;
};

// One whole request to the API server, and its whole answer.
class Leg final : public stream::Endpoint {
 public:
  // `failure` is null if there is an answer.
  using Then = std::function<void(Message& answer, const Ending* failure)>;

  explicit Leg(Then then) : then_(std::move(then)) {}

  void send(stream::Stream& to, Message request) {
    link(*this, to);
    request.head.erase("Content-Length");
    request.head.set_content_length(request.body.size());
    peer().write_head(request.head, request.body.empty());
    if (request.body.empty()) return;
    peer().write_data(request.body);
    peer().write_end(nullptr);
  }
  void cancel() { finish({stream::Reason::cancelled}); }

 private:
  void write_head(http::Head& head, bool last) override {
    if (head.is_interim()) return;
    answer_.head = std::move(head);
    complete_ = last;
  }
  void write_data(std::string_view data) override {
    answer_.body += data;
    if (answer_.body.size() > kLargestAnswer) on_closed({stream::Reason::bad_response, "it is larger than 32 MiB"});
  }
  void write_end(http::Head*) override { complete_ = true; }
  void on_closed(const Ending& ending) override {
    cancel();
    then_(answer_, complete_ ? nullptr : &ending);
  }
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_drain_deadline() override {}  // the exchange cancels it

  Then then_;
  Message answer_;
  bool complete_ = false;
};

// A POST is marked and sent. For an apply or a PUT, we look whether the object exists, and send the write with a
// precondition that it still is as we found it. If that fails, we look again.
class Creation final : public stream::Endpoint {
 public:
  Creation(Proxy& proxy, ApiPath path, Owner owner) : proxy_(proxy), path_(std::move(path)), owner_(std::move(owner)) {}

 private:
  struct Found {
    enum class What { absent, ours, not_ours, unknown } what;
    std::string uid{};
    std::optional<Owner> reference{};  // to our owner, as the object has it
    bool operator==(const Found&) const = default;
  };
  using What = Found::What;

  void write_head(http::Head& head, bool) override {
    request_.head = std::move(head);
    format_ = format_of(request_.head.find("Content-Type").value_or(""));
    // At a 415, client-go goes back to JSON.
    if (format_ == Format::cbor) return end(refusal(415, "an owner cannot be added to CBOR; send JSON or protobuf"));
    if (!request_.head.find("Expect")) return;
    request_.head.erase("Expect");
    http::Head go_on;
    go_on.status = 100;
    peer().write_head(go_on, false);
  }

  void write_data(std::string_view data) override {
    request_.body += data;
    if (request_.body.size() > kLargestRequest) end(refusal(413, "the request's body is larger than 3 MiB"));
  }
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_closed(const Ending& ending) override { end(ending); }
  void on_drain_deadline() override {}

  void write_end(http::Head*) override {
    if (resource()) return await_watch();
    ticket_ = proxy_.discovery.refresh(path_.api_version, [this](const kube::Response&) { await_watch(); });
  }

  const Discovery::Resource* resource() const {
    return proxy_.discovery.find(path_.api_version, &Discovery::Resource::name, path_.resource);
  }

  // A kind that discovery does not know may be newer than discovery, so it is marked too.
  void await_watch() {
    if (const auto* known = resource(); (known && !known->stored) || format_ == Format::other) {
      return send(request_.body, &Creation::deliver);
    }
    proxy_.dependents.note(owner_, path_);
    proxy_.dependents.await(waiter_);
  }

  void begin() {
    try {
      if (format_ == Format::yaml) request_.body = flow_yaml(request_.body);
    } catch (const kube::SyntaxError& error) {
      return end(refusal(400, std::format("line {} of the request's body: {}", error.line, error.what())));
    }
    if (request_.head.method == "POST") return send(edited(mark()), &Creation::deliver);
    given_ = format_ == Format::protobuf ? protobuf_metadata(request_.body) : json_metadata(request_.body);
    // Such a PUT is of an object that the caller has read, and says all that it wants of its owners.
    if (request_.head.method == "PUT" && !given_.uid.empty()) return send(request_.body, &Creation::deliver);
    look(&Creation::write_as_found);
  }

  void look(void (Creation::*then)(const Found&)) {
    const kube::Request request{
        .target = path_.object(),
        .accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        .outwaits_throttling = true};
    ticket_ =
        proxy_.api.send(request, [this, then](const kube::Response& response) { (this->*then)(judge(response)); });
  }

  Found judge(const kube::Response& response) const {
    if (!response.ok()) return {response.status == 404 ? What::absent : What::unknown};
    const std::string_view metadata = kube::json_member(response.body, "metadata");
    const std::string uid = kube::json_text(kube::json_member(metadata, "uid"));
    if (owner_.can_be_referred_to_from(path_.ns)) {
      for (kube::JsonParts references(kube::json_member(metadata, "ownerReferences")); references.next();) {
        if (Owner each = Owner::from_json(references.value()); each.uid == owner_.uid) return {What::ours, uid, each};
      }
      return {What::not_ours, uid};
    }
    const auto annotation = [annotations = kube::json_member(metadata, "annotations")](std::string_view name) {
      return kube::json_text(kube::json_member(annotations, name));
    };
    const bool ours = annotation(kOwnerAnnotation) == owner_.key() && annotation(kOwnerTypeAnnotation) == owner_.type();
    return {ours ? What::ours : What::not_ours, uid};
  }

  void write_as_found(const Found& found) {
    if (++looks_ > kMostLooks)
      return end(refusal(409, "the object is being created and deleted all the time; try again"));
    // If nothing has changed, the failure was most likely the request's own, and the caller should hear it.
    const bool last = std::exchange(found_, found) == found;
    const bool marked = found.what == What::unknown ? !last : found.what != What::not_ours;
    // A reference is one atom to an apply, so another wording of it would be a conflict, or would drop `controller`.
    Edit edit = found.reference ? Edit{&*found.reference} : marked ? mark() : Edit();
    // A dry run would show the precondition in its answer. Any other mark has one, even the last time.
    if ((last && !marked) || (is_dry_run() && found.what != What::unknown)) {
      return send(edited(edit), &Creation::on_written);
    }
    if (given_.uid.empty()) edit.uid = found.uid;
    if (found.uid.empty()) edit.version = kImpossibleVersion;
    send(edited(edit), last ? &Creation::on_written : &Creation::on_conditionally_written);
  }

  void on_conditionally_written(Message& answer) {
    const int status = answer.head.status;
    const bool had_uid = found_ && !found_->uid.empty();
    status == 409 || (status == 422 && had_uid) ? look(&Creation::write_as_found) : on_written(answer);
  }

  // An apply prunes what only its own manager had set. So the mark gets a manager of its own as well, and outlasts
  // applies for another owner or none. The caller gets the object as it is after that.
  void on_written(Message& answer) {
    const http::Head& request = request_.head;
    if (answer.head.status != 201 || request.method != "PATCH" || is_dry_run()) {
      return deliver(answer);
    }
    const Format format = format_of(answer.head.find("Content-Type").value_or(""));
    const std::string uid =
        (format == Format::protobuf ? protobuf_metadata(answer.body) : json_metadata(answer.body)).uid;
    created_ = std::move(answer);
    // An answer that is compressed, YAML or a Table does not tell us.
    uid.empty() ? look(&Creation::claim_mark) : claim_mark({What::ours, uid});
  }

  void claim_mark(const Found& found) {
    const auto* known = resource();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    if (found.what != What::ours || !known) return deliver(*created_);
    Edit edit = mark();
    edit.uid = found.uid;
    const std::string bare =
        std::format(R"({{"apiVersion":{},"kind":{},"metadata":{{"name":{}}}}})", http::json_string(path_.api_version),
                    http::json_string(known->kind), http::json_string(path_.name));
    // Under the caller's own name, this apply would prune all that the caller has just applied.
    const bool is_taken = http::query_parameter(request_.head.query(), "fieldManager") == "fairlead";
    request_.head.target = request_.head.arena.keep(
        std::format("{}?fieldManager={}", request_.head.path(), is_taken ? "fairlead-owner" : "fairlead"));
    send(edit_json(bare, edit), &Creation::deliver);
  }

  bool is_dry_run() const { return http::query_parameter(request_.head.query(), "dryRun").has_value(); }
  Edit mark() const { return owner_.can_be_referred_to_from(path_.ns) ? Edit{&owner_} : Edit{nullptr, &owner_}; }
  std::string edited(const Edit& edit) const {
    return format_ == Format::protobuf ? edit_protobuf(request_.body, edit) : edit_json(request_.body, edit);
  }

  void send(std::string body, void (Creation::*then)(Message&)) {
    Message copy{{}, std::move(body)};
    copy.head.method = copy.head.arena.keep(request_.head.method);
    copy.head.target = copy.head.arena.keep(request_.head.target);
    for (const http::Field& field : request_.head.fields) {
      copy.head.add(copy.head.arena.keep(field.name), field.value, field.known);
    }
    leg_ = &net::spawn<Leg>([this, then](Message& answer, const Ending* failure) {
      leg_ = nullptr;
      failure && !created_ ? end(*failure) : (this->*then)(failure ? *created_ : answer);
    });
    leg_->send(open_forward(proxy_, path_), std::move(copy));
  }

  void deliver(Message& answer) {
    const bool same_form = created_ && answer.head.find("Content-Encoding") == created_->head.find("Content-Encoding");
    Message& shown = created_ ? *created_ : answer;
    shown.head.erase("Content-Length");
    stream::reply(peer(), std::move(shown.head), same_form && answer.head.status == 200 ? answer.body : shown.body);
    end({});
  }

  void end(const Ending& ending) {
    ticket_.reset();
    waiter_.cancel();
    if (leg_) std::exchange(leg_, nullptr)->cancel();
    finish(ending);
  }

  Proxy& proxy_;
  ApiPath path_;
  Owner owner_;
  Message request_;
  Format format_ = Format::json;
  Metadata given_;
  std::optional<Found> found_;
  int looks_ = 0;
  std::optional<Message> created_;
  Leg* leg_ = nullptr;
  kube::ApiClient::Ticket ticket_;
  Dependents::Waiter waiter_{[this] { begin(); }};
};

}  // namespace

bool may_create(const http::Head& request, const ApiPath& path) {
  if (!path.subresource.empty()) return false;
  if (path.name.empty()) return request.method == "POST";
  return request.method == "PUT" ||
         (request.method == "PATCH" &&
          net::starts_with_nocase(request.find("Content-Type").value_or(""), "application/apply-patch+"));
}

stream::Stream& open_creation(Proxy& proxy, ApiPath path, Owner owner) {
  return net::spawn<Creation>(proxy, std::move(path), std::move(owner));
}

}  // namespace fairlead::api_proxy
