#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace fairlead::kube {

// A test with a folder of its own.
class InFolder : public testing::Test {
 protected:
  InFolder() : folder_(testing::TempDir() + "fairlead-XXXXXX") { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~InFolder() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + '/' + name; }
  std::string write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name)) << content;
    return path(name);
  }

  std::string folder_;
};

inline std::string service_yaml(const std::string& name, const std::string& port = "80") {
  return "---\napiVersion: v1\nkind: Service\nmetadata: {name: " + name + "}\nspec: {ports: [{port: " + port + "}]}\n";
}

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace fairlead::kube
