#include "fuzzing/corpus.hpp"
#include "backends/built_in.hpp"
#include "properties/fuzz_targets.hpp"
#include "properties/parsers/parsers.hpp"
#include "properties/registry.hpp"
#include "properties/tests/support.hpp"
#include "search/replay.hpp"

namespace tensorvet {
namespace {

void replay_seeds(const FuzzTarget& target) {
  const Path folder = Path(TENSORVET_CORPUS_DIR) / target.name / "seeds";
  ASSERT_TRUE(std::filesystem::is_directory(folder)) << "every target needs " << folder;
  ASSERT_FALSE(std::filesystem::is_empty(folder)) << folder;
  for (const auto& seed : std::filesystem::directory_iterator(folder)) {
    EXPECT_EQ(target.run(bytes_of(read_file(seed.path(), kMaxCaseFileBytes))), std::nullopt)
        << seed.path();
  }
}

// A refusal obeys a parser's property, so replaying does not notice a seed that its format has
// outgrown.
TEST(Corpus, TheNamedSeedsOfAParserLoad) {
  for (const Parser& parser : all_parsers()) {
    int named = 0;
    for (const Path& seed : files_in(Path(TENSORVET_CORPUS_DIR) / parser.name / "seeds")) {
      if (is_named_by_hash(seed) || seed.filename().string().starts_with("refused_")) continue;
      ++named;
      EXPECT_NO_THROW(parser.survives(bytes_of(read_input(seed)))) << seed;
    }
    EXPECT_GT(named, 0) << parser.name;
  }
}

// On the reference, and on the kernels where they have the case.
void replay_regression(const Path& path) {
  const Case the_case = load_case_file(path).the_case;
  const Property& property = property_named(all_properties(), the_case.property);
  for (const std::string_view name : {kReferenceBackend, kCudaHostBackend}) {
    const Verdict verdict = property.check(the_case, *find_built_in_backend(name)->make());
    if (const auto failure = any_failure(verdict))
      ADD_FAILURE() << name << ": " << failure->summary;
    EXPECT_TRUE(name != kReferenceBackend || !verdict.unsupported);
    EXPECT_EQ(verdict.undetermined_elements, 0U);
  }
}

}  // namespace

void register_corpus() {
  for (const FuzzTarget& target : all_fuzz_targets()) {
    register_test("Seeds", std::string(target.name), [&target] { replay_seeds(target); });
  }
  for (const Path& path : find_case_files({Path(TENSORVET_CORPUS_DIR) / "regressions"})) {
    register_test("Regressions", path.stem().string(), [path] { replay_regression(path); });
  }
  // A parser's input is kept as NAME.TARGET.
  for (const auto& entry :
       std::filesystem::directory_iterator(Path(TENSORVET_CORPUS_DIR) / "regressions")) {
    const Path& path = entry.path();
    if (!path.extension().string().starts_with(".parse_")) continue;
    register_test("Regressions", path.stem().string(), [path] {
      const FuzzTarget& target = fuzz_target_named(path.extension().string().substr(1));
      EXPECT_EQ(target.run(bytes_of(read_file(path, kMaxCaseFileBytes))), std::nullopt);
    });
  }
}

}  // namespace tensorvet
