// The ADIOS2 plug-in's descriptions of steps. What parses must survive a round trip.
#include "client/adios2/description.hh"

#include <cstdlib>
#include <stdexcept>

extern "C" int
LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    std::string text;

    try {
        text = spillway::format_description(spillway::parse_description({data, size}));
    } catch (const std::runtime_error &) {
        return 0;
    }
    if (spillway::format_description(spillway::parse_description(text)) != text)
        abort();
    return 0;
}
