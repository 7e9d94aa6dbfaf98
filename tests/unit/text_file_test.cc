#include <gmock/gmock.h>

#include "kube_support.h"
#include "net/diagnostics.h"
#include "net/file.h"

namespace fairlead::net {
namespace {

using namespace std::string_literals;
using TextFile = kube::InFolder;
using testing::HasSubstr;

TEST_F(TextFile, IsTheSameHoweverItWasSaved) {
  for (const std::string& saved :
       {"é\n😀\n"s, "é\r\n😀\r\n"s, "é\r😀\r"s, "é\r\r\n😀\n"s, "\xef\xbb\xbfé\n\xef\xbb\xbf😀\n"s,
        "\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\0\xde\n\0"s, "\xfe\xff\0\xe9\0\n\xd8\x3d\xde\0\0\n"s}) {
    EXPECT_EQ(read_file(write("f", saved)), "é\n😀\n") << testing::PrintToString(saved);
    EXPECT_EQ(read_bytes(path("f")), saved);
  }
}

TEST_F(TextFile, IsRefusedIfItIsNotText) {
  // UTF-16 with no mark, UTF-32, UTF-16 after UTF-8, and the reverse.
  for (const std::string& saved : {"a\0\n\0"s, "\xff\xfe\0\0a\0\0\0"s, "a\n\xff\xfez\0\n\0"s, "\xff\xfez\0\n\0b\n"s}) {
    EXPECT_THAT(kube::error_of([&] { read_file(write("f", saved)); }),
                HasSubstr("/f: it is not text; save it as UTF-8"));
  }
}

TEST_F(TextFile, MayHave16MiB) {
  std::filesystem::resize_file(write("f", ""), 16 << 20);
  EXPECT_EQ(read_bytes(path("f")).size(), 16 << 20);
  std::filesystem::resize_file(path("f"), (16 << 20) + 1);
  EXPECT_THAT(kube::error_of([&] { read_file(path("f")); }), HasSubstr("larger than 16 MiB"));
}

TEST(SoleLine, IsTheOnlyOneThatIsFilled) {
  EXPECT_EQ(sole_line("\n \n\ta b \n\n", "it"), "a b");
  EXPECT_EQ(kube::error_of([] { sole_line(" \n", "it"); }), "it is empty");
  EXPECT_EQ(kube::error_of([] { sole_line("a\nb", "it"); }), "it must be one line of text");
}

TEST(Printable, KeepsLettersAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(net::printable("Zoë 日本"), "Zoë 日本");
  EXPECT_EQ(net::printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(net::printable("\xc2\x9b \x9b \xc0\x9b \xe6\x97"), R"(\xc2\x9b \x9b \xc0\x9b \xe6\x97)");
}

TEST(Shortened, CutsBetweenCharacters) {
  EXPECT_EQ(net::shortened("Zoë", 4), "Zoë");
  EXPECT_EQ(net::shortened("Zoë", 3), "Zo");
  EXPECT_EQ(net::shortened("日本", 3), "日");
  EXPECT_EQ(net::shortened("a𝄞", 4), "a");
  EXPECT_EQ(net::shortened("𝄞", 2), "");
  EXPECT_EQ(net::shortened(std::string(20, '\x80'), 10).size(), 7);
}

}  // namespace
}  // namespace fairlead::net
