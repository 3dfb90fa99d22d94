#include "properties/tests/peers.hpp"

#include <cstdlib>

#include "properties/tests/support.hpp"

namespace tensorvet {

PeerTest::PeerTest() { make_folder(folder / "theirs"); }

testing::AssertionResult PeerTest::run_peer(const char* variable, std::string_view script) const {
  const Path program = Path(TENSORVET_TESTS_DIR) / "peers" / script;
  const std::string command = formatted("{} -B {} {} > {} 2>&1", shell_word(std::getenv(variable)),
                                        shell_word(program.string()), shell_word(folder.string()),
                                        shell_word((folder / "log").string()));
  if (std::system(command.c_str()) == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << contents("log");
}

ArrayList PeerTest::load(const std::string& name) const {
  FileReader reader(folder / name);
  return at_place(name, [&] { return read_arrays(reader); });
}

std::string PeerTest::contents(const std::string& name) const {
  return read_file(folder / name, UINT32_MAX);
}

}  // namespace tensorvet
