#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "api_proxy/api_path.h"
#include "api_proxy/metadata.h"
#include "api_proxy/selector.h"
#include "kube/json_spans.h"

namespace fairlead::api_proxy {
namespace {

const Owner* some_owner() {
  static const Owner owner{"a.io/v1", "Thing", "one", "u1", "space"};
  return &owner;
}

std::string parts_of(std::string_view text) {
  const auto path = ApiPath::parse(text);
  return path ? path->family() + '|' + path->ns + '|' + path->name + '|' + path->subresource : "none";
}

TEST(ApiPath, TellsNamespacesFromWhatIsInThem) {
  EXPECT_EQ(parts_of("/api/v1/namespaces/a"), "namespaces||a|");
  EXPECT_EQ(parts_of("/api/v1/namespaces/a/finalize"), "namespaces||a|finalize");
  EXPECT_EQ(parts_of("/api/v1/namespaces/a/pods"), "pods|a||");
  EXPECT_EQ(parts_of("/apis/apps/v1/namespaces/a/deployments/b/scale"), "deployments.apps|a|b|scale");
  EXPECT_EQ(parts_of("/apis/events.k8s.io/v1/namespaces/a/events/%62/"), "events|a|b|");
  for (const char* other : {"/", "/api/v1", "/apis/apps/v1/", "/api/v1/watch/pods", "/openapi/v3/api/v1"}) {
    EXPECT_EQ(parts_of(other), "none") << other;
  }
}

TEST(OwnerEdit, KeepsEveryOtherByteOfJson) {
  EXPECT_EQ(
      edit_json(R"( { "n" : 1e400, "s":"}\\", "metad\u0061ta" : { "ownerReferences" : null } } )", {some_owner()}),
      R"( { "n" : 1e400, "s":"}\\", "metad\u0061ta" : { "ownerReferences" : )"
      R"([{"apiVersion":"a.io/v1","kind":"Thing","name":"one","uid":"u1"}] } } )");
  EXPECT_EQ(edit_json("{}", {.annotations = some_owner()}),
            R"({"metadata":{"annotations":{"operator-sdk/primary-resource":"space/one",)"
            R"("operator-sdk/primary-resource-type":"Thing.a.io"}}})");
}

TEST(OwnerEdit, AddsToProtobufOnceAndLeavesWhatIsCutShort) {
  const std::string object = std::string("k8s") + '\0' + "\x12\x05\n\x03\n\x01" + 'a';
  const std::string edited = edit_protobuf(object, {.reference = some_owner(), .version = std::string(200, '7')});
  const Metadata metadata = protobuf_metadata(edited);
  EXPECT_EQ(metadata.name, "a");
  EXPECT_EQ(metadata.version, std::string(200, '7'));
  EXPECT_EQ(metadata.owner_uids, std::vector<std::string>{"u1"});
  EXPECT_EQ(edit_protobuf(edited, {some_owner()}), edited);
  for (size_t size = 5; size < edited.size(); ++size) {
    EXPECT_EQ(edit_protobuf(edited.substr(0, size), {some_owner()}), edited.substr(0, size));
  }
}

TEST(OwnerEdit, MergesProtobufMetadataThatComesInParts) {
  const std::string object = std::string("k8s") + '\0' + "\x12\x10\n\x09\n\1aj\4\"\2u1\n\3*\1x";
  EXPECT_EQ(protobuf_metadata(object).name, "a");
  EXPECT_EQ(protobuf_metadata(object).uid, "x");
  EXPECT_EQ(edit_protobuf(object, {some_owner()}), object);
}

RC_GTEST_PROP(OwnerEncoding, SurvivesAnyName, (bool controller)) {
  Owner owner = *some_owner();
  owner.name += *rc::gen::container<std::string>(rc::gen::inRange<char>(1, 127));
  owner.controller = controller;
  const bool same = Owner::decode(owner.encode()) == owner;
  RC_ASSERT(same);
}

TEST(OwnerManifest, ReadsAsPeopleSaveIt) {
  for (
      const char* text :
      {"\xef\xbb\xbf---\r\napiVersion: a.io/v1\r\nkind: Thing\r\nmetadata: {name: one, uid: u1, namespace: "
       "space}\r\n---",
       R"({"items":[{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"name":"one","uid":"u1","namespace":"space"}}],)"
       R"("kind":"List"})"}) {
    EXPECT_EQ(Owner::from_manifest(text, "file").json(), some_owner()->json());
  }
}

TEST(FieldSelector, LeavesEscapesAndOtherFieldsToTheServer) {
  for (const char* text : {"spec.nodeName=a", "metadata.name=a\\,b", "metadata.name", "metadata.name!==a"}) {
    EXPECT_FALSE(FieldSelector::parse(text)) << text;
  }
}

}  // namespace
}  // namespace fairlead::api_proxy
