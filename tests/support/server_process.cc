#include "tests/support/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>
#include <thread>
#include <utility>

#include "gtest/gtest.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

constexpr std::string_view kListening = "listening on ";
constexpr std::chrono::seconds kStartTimeout(60);

pid_t Spawn(std::vector<std::string> words, int log) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const pid_t pid = fork();
  if (pid < 0) AbortWith(absl::InternalError("cannot fork"));
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A test that crashes leaves no server behind.
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  execv(argv[0], argv.data());
  _exit(127);
}

// Empty until the whole line is there.
std::string AddressIn(const std::string& log) {
  const size_t found = log.find(kListening);
  if (log.find('\n', found) == std::string::npos) return "";
  const size_t start = found + kListening.size();
  return log.substr(start, log.find_first_of(" ,\"\n", start) - start);
}

}  // namespace

ServerProcess::ServerProcess(const std::vector<std::string>& flags) {
  std::string path = std::filesystem::temp_directory_path() / "tensord-log-XXXXXX";
  const int log = mkostemp(path.data(), O_CLOEXEC);
  log_path_ = path;
  std::vector<std::string> words = {TENSORD_SERVER_PATH, "--listen=127.0.0.1:0"};
  words.insert(words.end(), flags.begin(), flags.end());
  pid_ = Spawn(std::move(words), log);
  close(log);

  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while ((address_ = AddressIn(Log())).empty()) {
    if (waitpid(pid_, nullptr, WNOHANG) != 0 || std::chrono::steady_clock::now() > deadline) {
      AbortWith(absl::InternalError(TENSORD_SERVER_PATH " did not start:\n" + Log()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

ServerProcess::~ServerProcess() {
  if (pid_ != 0) {
    const int ending = Stop(SIGKILL);
    EXPECT_TRUE(ending == -SIGKILL || ending == 0) << "it ended with " << ending << ":\n" << Log();
  }
  std::filesystem::remove(log_path_);
}

std::string ServerProcess::Log() const {
  std::ostringstream text;
  text << std::ifstream(log_path_).rdbuf();
  return text.str();
}

int ServerProcess::Stop(int signal) {
  if (pid_ == 0) AbortWith(absl::InternalError("the server has been stopped before"));
  kill(pid_, signal);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace tensord::testing
