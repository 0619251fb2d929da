// One writer's or reader's use of the staging service. Failures are thrown as std::runtime_error.
#ifndef SW_CLIENT_ADIOS2_STREAM_HH
#define SW_CLIENT_ADIOS2_STREAM_HH

#include "lib/staging/spillway-staging.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace spillway
{

class Stream
{
  public:
    explicit Stream(const std::string &name);

    [[noreturn]] void fail(const std::string &cause) const;
    void check(int rc) const;
    spillway_staging *handle() const;

    // The staged variable that has the blocks of an ADIOS2 variable.
    std::string staged_name(const std::string &variable) const;

    // A step is the version of that number. Each writer describes its part, after it has put it.
    void put_description(uint64_t step, uint64_t writer, uint64_t writers, const std::string &text);

    // All writers' descriptions; or none if one has not come in time, or has been deleted.
    std::vector<std::string> get_descriptions(uint64_t step, int64_t timeout_ms);

    // The first step from that one on that has been described, or the last of all.
    std::optional<uint64_t> await_step(uint64_t first, int64_t timeout_ms);
    std::optional<uint64_t> last_step();

    void retain_descriptions(uint64_t steps);
    void remove();

  private:
    std::string name_;
    std::unique_ptr<spillway_staging, void (*)(spillway_staging *)> staging_;

    std::vector<spillway_entry> list(const char *variable);
};

} // namespace spillway

#endif
