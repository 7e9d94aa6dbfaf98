#include "net/private_file.h"

#include <sys/stat.h>

#include <cstdlib>
#include <system_error>

#include "net/descriptor.h"

namespace fairlead::net {

namespace fs = std::filesystem;

void make_private_folder(const fs::path& folder) {
  if (folder.empty() || fs::exists(folder)) return;
  make_private_folder(folder.parent_path());
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_errno("cannot make " + folder.string());
}

void replace_file(const fs::path& path, std::string_view content, bool keep_mode) {
  fs::path real = fs::weakly_canonical(fs::absolute(path));                         // it throws for a loop of links
  while (fs::is_symlink(real)) real = real.parent_path() / fs::read_symlink(real);  // to a file that is yet to be made
  std::string draft = real.string() + ".XXXXXX";
  const Descriptor file(mkstemp(draft.data()));
  if (!file) throw_errno("cannot write " + real.string());
  struct stat former{};
  if (keep_mode && stat(real.c_str(), &former) == 0) fchmod(file.get(), former.st_mode);
  ssize_t count = 0;
  while (!content.empty() && (count = ::write(file.get(), content.data(), content.size())) > 0) {
    content.remove_prefix(static_cast<size_t>(count));
  }
  if (content.empty() && fsync(file.get()) == 0 && rename(draft.c_str(), real.c_str()) == 0) return;
  const int error = errno;
  unlink(draft.c_str());
  throw std::system_error(error, std::generic_category(), "cannot write " + real.string());
}

}  // namespace fairlead::net
