#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <unordered_map>

namespace fairlead::ingress {

// All that an object is made from. A pointer may stand for what it points to only if the object keeps that alive.
class Recipe {
 public:
  template <typename... Parts>
  explicit Recipe(const Parts&... parts) {
    add(parts...);
  }
  template <typename... Parts>
  void add(const Parts&... parts) {
    (add_one(parts), ...);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void add_one(const T& part) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string_view text = part;
      add_one(text.size());
      bytes_ += text;
    } else {
      static_assert(std::has_unique_object_representations_v<T>);
      bytes_.append(reinterpret_cast<const char*>(&part), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    }
  }

  std::string bytes_;
};

// Gives equal recipes the same object, for as long as anything uses it.
class Pool {
 public:
  // `make` returns a shared_ptr to T, or throws.
  template <typename T, typename Make>
  std::shared_ptr<const T> share(Recipe recipe, Make make) {
    recipe.add(typeid(T).name());
    const Digest digest = digest_of(recipe);
    if (auto known = find(digest)) return std::static_pointer_cast<const T>(known);
    std::shared_ptr<const T> made = make();
    keep(digest, made);
    return made;
  }

 private:
  // Cryptographic, since a tenant that could make two recipes collide would get another's backend.
  using Digest = std::array<uint64_t, 2>;
  struct Hash {
    size_t operator()(const Digest& digest) const noexcept { return digest[0]; }
  };

  static Digest digest_of(const Recipe& recipe);
  std::shared_ptr<const void> find(const Digest& digest) const;
  void keep(const Digest& digest, const std::shared_ptr<const void>& object);

  std::unordered_map<Digest, std::weak_ptr<const void>, Hash> objects_;
  size_t sweep_at_ = 0;
};

}  // namespace fairlead::ingress
