// What the writing and the reading engine share. See docs/guide/adios2.md.
#ifndef SW_CLIENT_ADIOS2_ENGINE_HH
#define SW_CLIENT_ADIOS2_ENGINE_HH

#include "client/adios2/blocks.hh"

#include <adios2.h>
#include <adios2/plugin/PluginEngineInterface.h>

#if !defined(ADIOS2_PLUGIN_ENGINE_INTERFACE) || ADIOS2_PLUGIN_ENGINE_INTERFACE != 2
#error "this needs ADIOS2 2.12"
#elif defined(ADIOS2_HAVE_MPI) && !ADIOS2_USE_MPI
#error "this ADIOS2 has MPI, so build with MPI and -DADIOS2_USE_MPI"
#endif

namespace spillway
{

struct Opening {
    adios2::IO io;
    std::string name;
    adios2::Mode mode;
};

class Engine : public adios2::plugin::PluginEngineInterface
{
  public:
    explicit Engine(const Opening &opening);

    size_t CurrentStep() const override;
    void DoClose(int transport) override;

  protected:
    Stream stream_;
    uint64_t step_ = 0;
    uint64_t rank_ = 0;
    uint64_t ranks_ = 1;

    // An XML parameter in lower case, or else the given text.
    std::string parameter(const std::string &key, const std::string &otherwise);

    // The greatest of all ranks' numbers. It is a barrier too.
    uint64_t greatest(uint64_t number) const;

    // Between the program's order of dimensions and the stream's, in either direction.
    Dims reorder(Dims dims) const;

    Region region_of(const adios2::core::Selection &selection, const Dims &start, const Dims &count,
                     size_t element_bytes) const;

    // The public handle hides the memory and block selections. It is only a pointer to the
    // variable.
    template <class T>
    static adios2::core::Selection
    selection_of(const adios2::Variable<T> &variable)
    {
        static_assert(sizeof(variable) == sizeof(void *));
        return adios2::core::InferSelection(
            **reinterpret_cast<const adios2::core::VariableBase *const *>(&variable));
    }

  private:
    bool is_column_major_;
#if ADIOS2_USE_MPI
    MPI_Comm communicator_ = MPI_COMM_NULL;

    void join_ranks(const std::string &key);
#endif
};

Engine *create_writer(const Opening &opening);
Engine *create_reader(const Opening &opening);

} // namespace spillway

#endif
