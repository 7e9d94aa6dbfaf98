#include <gmock/gmock.h>

#include "kube/sources.h"
#include "kube_support.h"
#include "net/loop.h"

namespace fairlead::kube {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;

class Files : public InFolder {
 protected:
  void follow(const std::string& what) {
    sources_ = std::make_unique<Sources>(SourceOptions{.files = {what}}, [this](const auto&) {
      states_.push_back(state());
      loop_.stop();
    });
    next_state();
  }

  // Runs the loop until something changes.
  std::string next_state(net::Duration patience = 10s) {
    net::Timer deadline([this] { loop_.stop(); });
    deadline.start(patience);
    loop_.run();
    return state();
  }

  std::string state() {
    std::string text;
    for (const Service* service : sources_->store().all<Service>()) {
      text += service->name.str() + ':' + std::to_string(service->ports.at(0).number) + ' ';
    }
    return text;
  }

  std::string problems() {
    std::string text;
    for (const Problem& problem : sources_->problems()) text += problem.text() + '\n';
    return text;
  }

  net::Loop loop_;
  std::unique_ptr<Sources> sources_;
  std::vector<std::string> states_;
};

TEST_F(Files, AMissingPathIsAnError) {
  EXPECT_THAT(error_of([&] { follow(path("absent")); }), HasSubstr("absent: No such file"));
}

TEST_F(Files, FollowsAFolderTreeAndSkipsScratchFiles) {
  write("a.yaml", service_yaml("a"));
  for (const char* name : {".a.yaml.swp", ".#a.yaml", "a.yaml~", "README.md"}) write(name, service_yaml("scratch"));
  fs::create_directory_symlink(".", path("loop"));
  follow(folder_);
  EXPECT_EQ(state(), "a:80 ");
  write("chart/templates/b.YML", service_yaml("b"));
  EXPECT_EQ(next_state(), "a:80 b:80 ");
  fs::remove_all(path("chart"));
  EXPECT_EQ(next_state(), "a:80 ");
  EXPECT_EQ(problems(), "");
}

TEST_F(Files, EveryWayOfSavingMakesOneChange) {
  const std::string file = write("a.yaml", service_yaml("a", "1"));
  follow(file);
  write("a.yaml", service_yaml("a", "2"));
  next_state();
  fs::rename(write("new", service_yaml("a", "3")), file);
  next_state();
  fs::rename(file, path("a.yaml~"));
  next_state(20ms);
  write("a.yaml", service_yaml("a", "4"));
  next_state();
  EXPECT_THAT(states_, testing::ElementsAre("a:1 ", "a:2 ", "a:3 ", "a:4 "));
}

TEST_F(Files, WaitsForAWriterToFinish) {
  follow(fs::path(write("a.yaml", service_yaml("a") + service_yaml("b"))).parent_path());
  std::ofstream writer(path("a.yaml"));
  writer << service_yaml("a", "81") << std::flush;
  write("c.yaml", service_yaml("c"));
  EXPECT_EQ(next_state(), "a:80 b:80 c:80 ");
  writer << service_yaml("b", "81");
  writer.close();
  EXPECT_EQ(next_state(), "a:81 b:81 c:80 ");
}

TEST_F(Files, FollowsAMountedConfigMap) {
  write("..1/a.yaml", service_yaml("a", "1"));
  fs::create_directory_symlink("..1", path("..data"));
  fs::create_symlink("..data/a.yaml", path("a.yaml"));
  follow(folder_);
  write("..2/a.yaml", service_yaml("a", "2"));
  fs::create_directory_symlink("..2", path("..next"));
  fs::rename(path("..next"), path("..data"));
  fs::remove_all(path("..1"));
  EXPECT_EQ(next_state(), "a:2 ");
  EXPECT_EQ(problems(), "");
}

TEST_F(Files, WhatTurnsBadKeepsItsLastGoodContent) {
  write("a.yaml", service_yaml("a") + service_yaml("b"));
  follow(folder_);
  write("a.yaml", service_yaml("a", "81") + "---\nx: y: z\n");
  write("c.yaml", service_yaml("c"));
  EXPECT_EQ(next_state(), "a:80 b:80 c:80 ");
  EXPECT_THAT(problems(), HasSubstr("a.yaml:7: not valid YAML"));
  write("a.yaml", service_yaml("a", "82") + service_yaml("b", "eighty"));
  EXPECT_EQ(next_state(), "a:82 b:80 c:80 ");
  EXPECT_THAT(problems(), HasSubstr("a.yaml:10: Service default/b: spec.ports[0].port must be"));
  write("a.yaml", service_yaml("a", "83"));
  EXPECT_EQ(next_state(), "a:83 c:80 ");
  EXPECT_EQ(problems(), "");
  write("a.yaml", "");
  write("c.yaml", "# nothing, on purpose");
  EXPECT_EQ(next_state(), "a:83 ");
  EXPECT_THAT(problems(), HasSubstr("a.yaml: it is empty"));
}

TEST(Manifest, ABlockThatIsGivenTwiceIsAProblemButLabelsAndMergesAreNot) {
  const auto problem_with = [](const std::string& metadata) {
    const std::string text =
        "apiVersion: networking.k8s.io/v1\nkind: Ingress\n"
        "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}\n"
        "status: &base {annotations: {a: b}}\nmetadata:\n  name: web\n" +
        metadata;
    return meta_of(parse_manifest(text, "a.yaml").objects.at(0)).problem.str();
  };
  EXPECT_THAT(problem_with("  annotations: {a: b}\n  annotations: {c: d}\n"),
              HasSubstr("metadata.annotations is given again"));
  EXPECT_EQ(problem_with("  labels: {a: b}\n  labels: {c: d}\n  name: web\n"), "");
  EXPECT_EQ(problem_with("  <<: *base\n  annotations: {c: d}\n"), "");
}

TEST_F(Files, WhatWasNeverWholeIsNotUsed) {
  for (const char* flaw : {"---\nx: y: z\n", "kind: Ingress\n", "---\n{apiVersion: v2, kind: Secret}",
                           "---\n{metadata: {}}", "---\n{apiVersion: v1, items: [{}]}", "---\nspec: {rules: []}",
                           "---\n{apiVersion: networking.k8s.io/v1, kind: Ingres, spec: {rules: []}}",
                           "---\n{kind: List, items: {kind: Service}}"}) {
    write("a.yaml", service_yaml("a") + flaw);
    EXPECT_THAT(error_of([&] { follow(folder_); }), HasSubstr("a.yaml cannot be read whole")) << flaw;
  }
  write("a.yaml", service_yaml("a") + '\0');
  EXPECT_THAT(error_of([&] { follow(folder_); }), HasSubstr("a.yaml cannot be read whole"));
  write("a.yaml", "replicas: 2\n");
  fs::create_symlink("nowhere", path("link.yaml"));
  EXPECT_THAT(error_of([&] { follow(folder_); }), HasSubstr("link.yaml cannot be read whole"));
  fs::rename(path("link.yaml"), path("conf.d"));
  EXPECT_THAT(error_of([&] { follow(folder_); }), HasSubstr("conf.d cannot be read whole"));
  fs::remove(path("conf.d"));
  write("Chart.yaml", "apiVersion: v2\nname: chart\n");
  follow(folder_);
  write("b.yaml", service_yaml("b") + "---\nx: y: z\n");
  write("c.yaml", service_yaml("c"));
  EXPECT_EQ(next_state(), "c:80 ");
  EXPECT_THAT(problems(), HasSubstr("none of the file is used"));
  write("b.yaml", service_yaml("b"));
  EXPECT_EQ(next_state(), "b:80 c:80 ");
}

TEST_F(Files, ADuplicateIsReportedAndTakesOverWhenTheFirstGoes) {
  write("a.yaml", service_yaml("s", "1"));
  write("b.yaml", service_yaml("s", "2"));
  follow(folder_);
  EXPECT_EQ(state(), "s:1 ");
  EXPECT_THAT(problems(),
              HasSubstr("b.yaml:2: Service default/s is ignored: it is already defined at " + path("a.yaml:2")));
  fs::remove(path("a.yaml"));
  EXPECT_EQ(next_state(), "s:2 ");
  EXPECT_EQ(problems(), "");
}

}  // namespace
}  // namespace fairlead::kube
