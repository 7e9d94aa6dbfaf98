#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>
#include <string>
#include <string_view>

namespace fairlead::api_proxy {

// An object's JSON as the API server sent it, and its key, in one allocation. An answer under way shares it.
class StoredObject {
 public:
  using Ref = boost::intrusive_ptr<const StoredObject>;

  static Ref make(std::string_view json);
  // It sorts as the API server's lists do.
  static std::string key_of(std::string_view ns, std::string_view name) {
    return std::string(ns).append("/").append(name);
  }

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size_}; }
  std::string_view ns() const { return key().substr(0, key().find('/')); }
  std::string_view name() const { return key().substr(key().find('/') + 1); }
  std::string_view json() const { return {key().data() + key_size_, size_}; }
  std::string_view labels() const { return json().substr(labels_at_, labels_size_); }
  // With its place in an index, and what an allocator rounds up.
  size_t footprint() const { return (sizeof(StoredObject) + key_size_ + size_) * 9 / 8 + 48; }

 private:
  friend void intrusive_ptr_add_ref(const StoredObject* object) { ++object->users_; }
  friend void intrusive_ptr_release(const StoredObject* object) { object->release(); }
  void release() const;

  mutable uint32_t users_ = 0;
  uint32_t key_size_ = 0;
  uint32_t size_ = 0;
  uint32_t labels_at_ = 0;
  uint32_t labels_size_ = 0;
};

}  // namespace fairlead::api_proxy
