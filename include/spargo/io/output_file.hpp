#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <spargo/core/error.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#ifdef SPARGO_HAS_ZLIB
#include <zlib.h>
#endif

namespace spargo::detail {

/// Where output goes. A file is written under another name and takes the place of the old one at `commit`, through
/// any symbolic links. A pipe, a device or an open descriptor, such as /dev/stdout, is written as it is.
class Destination {
 public:
  explicit Destination(const std::filesystem::path& path) : name_(path.string()), target_(path) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status old = fs::status(path, error);
    if (!fs::status_known(old)) fail("{}: cannot write it: {}", name_, error.message());
    const auto is_descriptor = [&] { return fs::equivalent(target_.parent_path(), "/dev/fd", error); };
    while (!is_descriptor() && fs::is_symlink(target_, error)) {
      target_ = target_.parent_path() / fs::read_symlink(target_);
    }

    if (is_descriptor() && fs::exists(old)) {
      std::fflush(nullptr);
      descriptor_ = dup(std::stoi(target_.filename().string()));
    } else if (fs::exists(old) && !fs::is_regular_file(old)) {
      descriptor_ = open(target_.c_str(), O_WRONLY | O_CLOEXEC);
    } else if (!fs::exists(old) || access(target_.c_str(), W_OK) == 0) {
      draft_ = target_.parent_path() / fmt::format(".spargo-{:08x}.part", std::random_device()());
      descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    require(descriptor_ >= 0);
    if (!draft_.empty() && fs::exists(old)) fs::permissions(draft_, old.permissions(), error);
  }
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination() {
    if (descriptor_ >= 0) close(descriptor_);
    if (!draft_.empty()) unlink(draft_.c_str());
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// Throws what `errno` says unless a call succeeded.
  void require(bool succeeded) const {
    if (!succeeded) fail("{}: cannot write it: {}", name_, std::strerror(errno));
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      require(written >= 0 || errno == EINTR);
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }

  void commit() {
    require(draft_.empty() || fsync(descriptor_) == 0);
    require(close(std::exchange(descriptor_, -1)) == 0);
    require(draft_.empty() || std::rename(draft_.c_str(), target_.c_str()) == 0);
    draft_.clear();
  }

 private:
  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

/// Buffered output, gzipped if the name ends in .gz. Without a `commit`, an older file of that name stays as it was.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : destination_(path) {
    if (path.extension() != ".gz") return;
#ifdef SPARGO_HAS_ZLIB
    zipper_.reset(gzdopen(dup(destination_.descriptor()), "wb"));
    destination_.require(zipper_ != nullptr);
#else
    fail("{}: Spargo was built without zlib. Choose a name that does not end in .gz", path.string());
#endif
  }

  void write(std::string_view bytes) {
    buffer_.append(bytes);
    if (buffer_.size() >= chunk) flush();
  }

  template <class... Arguments>
  void print(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    fmt::format_to(fmt::appender(buffer_), text, std::forward<Arguments>(arguments)...);
    if (buffer_.size() >= chunk) flush();
  }

  void commit() {
    flush();
#ifdef SPARGO_HAS_ZLIB
    if (zipper_) destination_.require(gzclose(zipper_.release()) == Z_OK);
#endif
    destination_.commit();
  }

 private:
  static constexpr std::size_t chunk = 1 << 18;

  void flush() {
    const std::string_view bytes(buffer_.data(), buffer_.size());
    buffer_.clear();  // keeps the memory
#ifdef SPARGO_HAS_ZLIB
    if (zipper_) return destination_.require(gzwrite(zipper_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
#endif
    destination_.write(bytes);
  }

  Destination destination_;
  fmt::memory_buffer buffer_;
#ifdef SPARGO_HAS_ZLIB
  std::unique_ptr<gzFile_s, int (*)(gzFile)> zipper_{nullptr, &gzclose};
#endif
};

}  // namespace spargo::detail
