#include "client/adios2/engine.hh"

#include <algorithm>
#include <dlfcn.h>
#include <sstream>

namespace spillway
{

namespace
{

std::string
lower_case(std::string text)
{
    for (char &letter : text)
        letter = static_cast<char>(tolower(static_cast<unsigned char>(letter)));
    return text;
}

} // namespace

// ADIOS2 does not tell a plug-in the program's order, so a Fortran program has to.
Engine::Engine(const Opening &opening)
    : PluginEngineInterface(opening.io, opening.name, opening.mode), stream_(opening.name)
{
    std::string order =
        parameter("arrayorder", dlsym(RTLD_DEFAULT, "adios2_open_f2c") ? "" : "rowmajor");

    if (order != "rowmajor" && order != "columnmajor")
        stream_.fail("set the parameter ArrayOrder to RowMajor, or for Fortran to ColumnMajor");
    is_column_major_ = order == "columnmajor";
#if ADIOS2_USE_MPI
    join_ranks(opening.mode == adios2::Mode::Read ? "ReaderRanks" : "WriterRanks");
#endif
}

#if ADIOS2_USE_MPI
// ADIOS2 2.12 declares a communicator for plug-ins, but its core is built without MPI and gives
// none.
void
Engine::join_ranks(const std::string &key)
{
    int is_running = 0;
    int rank = 0;
    int size = 0;
    MPI_Group world;
    MPI_Group group;

    if (MPI_Initialized(&is_running) != MPI_SUCCESS || !is_running)
        return;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    std::istringstream text(parameter(lower_case(key), "0-" + std::to_string(size - 1)));
    int range[1][3] = {{-1, -1, 1}};
    char dash = 0;
    text >> range[0][0] >> dash >> range[0][1];
    if (!text || !text.eof() || dash != '-' || range[0][0] < 0 || range[0][0] > rank ||
        range[0][1] < rank || range[0][1] >= size)
        stream_.fail("the parameter " + key +
                     " must be FIRST-LAST, ranks of MPI_COMM_WORLD that include " +
                     std::to_string(rank));
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, range, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &communicator_);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    rank_ = static_cast<uint64_t>(rank - range[0][0]);
    ranks_ = static_cast<uint64_t>(range[0][1] - range[0][0]) + 1;
}
#endif

void
Engine::DoClose(int)
{
#if ADIOS2_USE_MPI
    if (communicator_ != MPI_COMM_NULL)
        MPI_Comm_free(&communicator_);
#endif
}

size_t
Engine::CurrentStep() const
{
    return step_;
}

std::string
Engine::parameter(const std::string &key, const std::string &otherwise)
{
    for (const auto &[name, value] : m_IO.Parameters()) {
        if (lower_case(name) == key)
            return lower_case(value);
    }
    return otherwise;
}

uint64_t
Engine::greatest(uint64_t number) const
{
#if ADIOS2_USE_MPI
    if (communicator_ != MPI_COMM_NULL)
        MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_UINT64_T, MPI_MAX, communicator_);
#endif
    return number;
}

Dims
Engine::reorder(Dims dims) const
{
    if (is_column_major_)
        std::reverse(dims.begin(), dims.end());
    return dims;
}

Region
Engine::region_of(const adios2::core::Selection &selection, const Dims &start, const Dims &count,
                  size_t element_bytes) const
{
    if (!selection.HasMemorySelection())
        return {start, count, Dims(count.size()), count, element_bytes};
    return {start, count, reorder(selection.GetMemoryStart()), reorder(selection.GetMemoryCount()),
            element_bytes};
}

} // namespace spillway

extern "C" {

adios2::plugin::PluginEngineInterface *
EngineCreate(adios2::IO io, const std::string &name, adios2::Mode mode)
{
    if (mode == adios2::Mode::ReadRandomAccess)
        throw std::invalid_argument(
            "spillway: a stream is read step by step, not by random access");
    return (mode == adios2::Mode::Read ? spillway::create_reader
                                       : spillway::create_writer)({io, name, mode});
}

void
EngineDestroy(adios2::plugin::PluginEngineInterface *engine)
{
    delete engine;
}
}
