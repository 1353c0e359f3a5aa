#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <io/scratch.hpp>
#include <spargo/runtime/option_list.hpp>
#include <string>
#include <string_view>
#include <support/world.hpp>

namespace runtime_option_list_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::OptionList;

std::string as_utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit / 256 : unit % 256);
    bytes += static_cast<char>(is_big_endian ? unit % 256 : unit / 256);
  }
  return bytes;
}

TEST_CASE("an option file means the same however it was saved", "[options]") {
  constexpr std::u16string_view wide = u"\ufeff# f\u00fcr \U0001F600\r\n--pc ilu\r\n--pc.fill -1\r\n--list 0,1\r\n";
  const std::string text = GENERATE_COPY(as<std::string>(), "--pc ilu --pc.fill -1 --list 0,1",
                                         "\xef\xbb\xbf--pc ilu\r\n--pc.fill=-1\r\n\r\n--list 0, 1\r\n",
                                         "pc = ilu  # a comment\n\n\tpc.fill\t-1\n% another\n; a third\nlist=0,1",
                                         "PC: ilu\rpc.fill =-1\rlist= \"0,1\"\r",
                                         "--pc jacobi --pc 'ilu' \\\n  --pc.fill\xc2\xa0-1 \\\n  --list 0,1\n",
                                         as_utf16(wide, false), as_utf16(wide, true));
  const test::Scratch scratch;
  CHECK(to_string(OptionList::from_file(scratch.file(text, "run.options"))) == "--pc ilu --pc.fill -1 --list 0,1");
}

TEST_CASE("a damaged option file is refused with its line", "[options]") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"--pc ilu\r\n--rtol 1 e-8\r\n", "run.options:2: \"e-8\" stands where an option should"},
      {"\n\n\u2013pc ilu", "run.options:3: \"\u2013pc\" is not the name of an option"},
      {"-ksp_type cg", "two plain hyphens"},
      {"--pc \"ilu", "run.options:1: a quote is not closed"},
      {"--options run.options", "cannot name another"},
      {as_utf16(u"--pc ilu", false), "not plain text"},
      {as_utf16(u"\ufeff--pc ilu", false) + "\n", "cut short"},
      {as_utf16(u"\ufeff--pc \xdc00 ilu", false), "damaged"},
      {std::string(2 << 20, ' '), "no option file"},
  }));
  const test::Scratch scratch;
  CHECK_THROWS_WITH(OptionList::from_file(scratch.file(text, "run.options")), ContainsSubstring(cause));
}

TEST_CASE("arguments override files, which override the environment of rank 0", "[options][ranks]") {
  const bool is_first = test::world().rank() == 0;
  const test::Scratch scratch;
  const std::string file = scratch.file(is_first ? "--b file --c file --pc.degree 4" : "--wrong");
  setenv("SPARGO_OPTIONS", is_first ? "--a variable --b variable --pc chebyshev" : "--wrong", 1);
  CHECK(to_string(OptionList::from_arguments({"--c", "two words", "--options", file, "--flag"}, test::world())) ==
        "--a variable --pc chebyshev --b file --pc.degree 4 --c \"two words\" --flag");
  setenv("SPARGO_OPTIONS", "--pc amg --pc.cycle w --rtol 0.1", 1);
  CHECK(to_string(OptionList::from_arguments({"--pc=jacobi"}, test::world())) == "--rtol 0.1 --pc jacobi");
  unsetenv("SPARGO_OPTIONS");
  CHECK(OptionList::from_environment(test::world()).empty());
  CHECK_THROWS_WITH(OptionList::from_file(file + ".absent", test::world()), ContainsSubstring("cannot open"));
}

}  // namespace runtime_option_list_tests
