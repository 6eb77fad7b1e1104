#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {
namespace {

constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

const KernelTester& Tester() {
  static const KernelTester tester(TextKernels());
  return tester;
}

Tensor Strings(const std::vector<std::string>& strings) {
  const std::vector<StringElement> views(strings.begin(), strings.end());
  return ValueOf(Tensor::Copy<StringElement>({std::ssize(views)}, views));
}

TEST(TextTest, Replaces) {
  constexpr std::string_view kKernel = "StaticRegexReplace";
  Tester().ExpectResults({
      {"all", kKernel, R"(x=["a--b-","c",""] pattern="-+" rewrite="_")", {R"(["a_b_","c",""])"}},
      {"first", kKernel, R"(x="a-b-" pattern="-" rewrite="" replaceGlobal=false)", {R"("ab-")"}},
      {"groups",
       kKernel,
       R"x(x="ab" pattern="(a)(x)?(b)" rewrite="\\3\\2\\1\\\\\\0$1")x",
       {R"("ba\\ab$1")"}},
      {"empty matches", kKernel, R"(x=["baac",""] pattern="a*" rewrite="-")", {R"(["-b-c-","-"])"}},
      {"characters stay whole", kKernel, R"(x="éa" pattern="" rewrite="-")", {R"("-é-a-")"}},
      {"anchors see the whole string",
       kKernel,
       R"(x="aaa" pattern="^a" rewrite="b")",
       {R"("baa")"}},
      {"other bytes are kept", kKernel, R"(x="\xffa" pattern="a" rewrite="b")", {R"("\xffb")"}},
  });
}

TEST(TextTest, Splits) {
  Tester().ExpectResults({
      {"any of the bytes",
       "StringSplit",
       R"(input=[",a;,b","","c"] delimiter=",;")",
       {"int32:[[0,0],[0,1],[2,0]]", R"(["a","b","c"])", "int32:[3,2]"}},
      {"empty tokens",
       "StringSplit",
       R"(input=[",a,",""] delimiter="," skipEmpty=false)",
       {"int32:[[0,0],[0,1],[0,2]]", R"(["","a",""])", "int32:[2,3]"}},
      {"single bytes",
       "StringSplit",
       R"(input=["é"] delimiter="")",
       {"int32:[[0,0],[0,1]]", R"(["\xc3","\xa9"])", "int32:[1,2]"}},
  });
}

TEST(TextTest, MakesNGrams) {
  Tester().ExpectResults({
      {"two widths",
       "StringNGrams",
       R"(data=["a","b","c"] dataSplits=int32:[0,2,3] separator="|" nGramWidths=[1,2])",
       {R"(["a","b","a|b","c"])", "int32:[0,3,4]"}},
      {"full padding",
       "StringNGrams",
       R"(data=["a"] dataSplits=int64:[0,1,1] nGramWidths=[3] leftPad="<" rightPad=">" padWidth=-1)",
       {R"(["<<a","<a>","a>>","<<>","<>>"])", "int64:[0,3,5]"}},
      {"short row kept",
       "StringNGrams",
       R"(data=["a"] dataSplits=int32:[0,0,1] nGramWidths=[5] leftPad="<" rightPad=">" padWidth=1 )"
       "preserveShortSequences=true",
       {R"(["<a>"])", "int32:[0,0,1]"}},
      {"no tokens",
       "StringNGrams",
       "data=string[0]:[] dataSplits=int32:[0,0] nGramWidths=[2] padWidth=1",
       {"string[0]:[]", "int32:[0,0]"}},
  });
}

// Fingerprint64 gives 12917804110809363939 for "a" and 11795596070477164822 for "b".
TEST(TextTest, Hashes) {
  Tester().ExpectResults({
      {"int32",
       "StringToHashBucketFast",
       R"(input=[["a","b"]] numBuckets=1000)",
       {"int32:[[939,822]]"}},
      {"int64",
       "StringToHashBucketFast",
       R"(input="a" numBuckets=1000000000000)",
       {"int64:110809363939"}},
  });
}

TEST(TextTest, RefusesBadArguments) {
  Tester().ExpectErrors({
      {"pattern", "StaticRegexReplace", R"(x="a" pattern="[" rewrite="")", "not valid in RE2"},
      {"missing group", "StaticRegexReplace", R"(x="a" pattern="a" rewrite="\\1")", "rewrite"},
      {"trailing backslash", "StaticRegexReplace", R"(x="a" pattern="a" rewrite="\\")", "rewrite"},
      {"matrix", "StringSplit", R"(input=[["a"]] delimiter=",")", "input"},
      {"no delimiter", "StringSplit", R"(input=["a"] delimiter=string[0]:[])", "delimiter"},
      {"no splits", "StringNGrams", R"(data=["a"] dataSplits=int32[0]:[] nGramWidths=[1])",
       "dataSplits"},
      {"short splits", "StringNGrams", R"(data=["a"] dataSplits=int32:[0,0] nGramWidths=[1])",
       "from 0 to the length"},
      {"width 0", "StringNGrams", R"(data=["a"] dataSplits=int32:[0,1] nGramWidths=[0])",
       "nGramWidths"},
      {"a terabyte of pads", "StringNGrams",
       R"(data=["a"] dataSplits=int32:[0,1] nGramWidths=[1000000] separator="|" padWidth=-1)", "",
       kExhausted},
      {"no buckets", "StringToHashBucketFast", R"(input="a" numBuckets=0)", "numBuckets"},
  });
}

TEST(TextTest, RefusesASearchThatCouldTakeTooLong) {
  const auto result = Tester().TryCall("StaticRegexReplace", R"(pattern="a[ab]{999}c" rewrite="")",
                                       {{"x", Strings({std::string(1 << 20, 'a')})}});
  EXPECT_TRUE(IsError(result.status(), kExhausted, "x[0] may have at most"));
}

TEST(TextTest, EndlessWorkStopsWhenCancelled) {
  Tester().ExpectStopsWhenCancelled(
      "StringNGrams", R"(data=["a"] dataSplits=int32:[0,1] nGramWidths=[1000000] padWidth=-1)");
  // Each match reads to the end of the string.
  Tester().ExpectStopsWhenCancelled("StaticRegexReplace", R"(pattern="a*b|a" rewrite="")",
                                    {{"x", Strings({std::string(1 << 19, 'a')})}});
}

TEST(TextTest, ReplacesAndSplitsManyStrings) {
  std::vector<std::string> lines;
  std::vector<std::string> replaced;
  std::vector<std::string> tokens;
  for (int row = 0; row < 2000; ++row) {
    lines.emplace_back();
    replaced.emplace_back();
    for (int i = 0; i < (row == 1000 ? 20000 : row % 7); ++i) {
      tokens.push_back(std::to_string(row * i));
      lines.back() += tokens.back() + ",";
      replaced.back() += "<" + tokens.back() + ">,";
    }
  }
  EXPECT_TRUE(TensorsMatch(Tester().Call("StaticRegexReplace", R"(pattern="\\d+" rewrite="<\\0>")",
                                         {{"x", Strings(lines)}}),
                           Strings(replaced)));
  const Tensors split =
      ValueOf(Tester().TryCall("StringSplit", R"(delimiter=",")", {{"input", Strings(lines)}}));
  EXPECT_TRUE(TensorsMatch(split[1], Strings(tokens)));
  EXPECT_TRUE(TensorsMatch(split[2], Literal("int32:[2000,20000]")));
}

}  // namespace
}  // namespace tensord::testing
