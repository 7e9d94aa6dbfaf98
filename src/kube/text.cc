#include "kube/text.h"

#include <new>
#include <vector>

namespace fairlead::kube {

// A hash table chained through the entries themselves, which saves a node for each.
class Text::Table {
 public:
  static Table& instance() {
    static auto* table = new Table;  // never destroyed, so that a static Text may outlive it
    return *table;
  }

  Entry* find_or_add(std::string_view text) {
    if (Entry* found = slot_of(text)) return found;
    if (++count_ > buckets_.size() * 2) grow();
    auto* entry =
        new (::operator new(sizeof(Entry) + text.size())) Entry{nullptr, 0, static_cast<uint32_t>(text.size())};
    text.copy(reinterpret_cast<char*>(entry + 1), text.size());
    return slot_of(text) = entry;
  }

  void remove(Entry* entry) {
    slot_of(entry->view()) = entry->next;
    --count_;
    ::operator delete(entry);
  }

 private:
  // The link to the entry, or the null one at the end of its chain.
  Entry*& slot_of(std::string_view text) {
    Entry** slot = &buckets_[std::hash<std::string_view>()(text) & (buckets_.size() - 1)];
    while (*slot && (*slot)->view() != text) slot = &(*slot)->next;
    return *slot;
  }

  void grow() {
    for (Entry* chain : std::exchange(buckets_, std::vector<Entry*>(buckets_.size() * 2))) {
      while (Entry* entry = chain) {
        chain = std::exchange(entry->next, nullptr);
        slot_of(entry->view()) = entry;
      }
    }
  }

  std::vector<Entry*> buckets_ = std::vector<Entry*>(256);
  size_t count_ = 0;
};

Text::Text(std::string_view text) {
  if (text.empty()) return;
  entry_ = Table::instance().find_or_add(text);
  ++entry_->users;
}

void Text::forget(Entry* entry) { Table::instance().remove(entry); }

}  // namespace fairlead::kube
