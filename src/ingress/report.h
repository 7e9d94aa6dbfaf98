#pragma once

#include <string>
#include <vector>

#include "ingress/explanation.h"
#include "ingress/translator.h"

namespace fairlead::ingress {

struct Report {
  struct Object {
    bool works() const { return std::ranges::none_of(findings, &Finding::is_failure); }

    kube::Key key;
    std::string place;
    std::string skipped;                                        // why it is not ours
    std::vector<std::pair<std::string, std::string>> routes{};  // paths and their backends
    Findings findings{};
    kube::Kind kind = kube::Kind::ingress;
  };

  bool passes() const;
  std::string text() const;
  std::string json() const;

  std::vector<kube::Problem> problems;  // the text only counts them
  Findings global;
  std::vector<Object> ingresses;
  std::vector<Object> gateway_api;
  std::vector<Explanation> urls;  // if there are any, they are all that is asked
};

Report make_report(const Translator& translator, const kube::Store& store, const std::vector<std::string>& urls,
                   const Companion* companion = nullptr);

}  // namespace fairlead::ingress
