// Each Put copies its block into the node's shared memory at once. EndStep publishes the
// description.
#include "client/adios2/engine.hh"

#include <random>
#include <set>

namespace spillway
{

namespace
{

constexpr unsigned block_bits = 32; // of a block's index, below its writer's rank

class Writer : public Engine
{
  public:
    explicit Writer(const Opening &opening) : Engine(opening)
    {
        std::string limit = parameter("queuelimit", "0");

        if (limit.empty() || limit.size() > 9 ||
            limit.find_first_not_of("0123456789") != std::string::npos)
            stream_.fail("the parameter QueueLimit must be a number of steps, or 0 for all");
        kept_steps_ = std::stoull(limit);
        if (rank_ == 0)
            begin_run();
        step_ = greatest(step_);
        description_.run = greatest(description_.run);
    }

    adios2::StepStatus
    BeginStep(adios2::StepMode, float) override
    {
        if (is_in_step_)
            stream_.fail("BeginStep was called again before EndStep");
        step_ += has_ended_step_;
        has_ended_step_ = false;
        is_in_step_ = true;
        return adios2::StepStatus::OK;
    }

    // The ranks stay together, or retention would delete the step that the slowest is writing.
    void
    EndStep() override
    {
        if (!is_in_step_)
            stream_.fail("EndStep was called without BeginStep");
        for (const auto &attribute : m_IO.AvailableAttributes()) {
#define ADD_ATTRIBUTE(T) add_attribute(m_IO.InquireAttribute<T>(attribute.first));
            ADIOS2_FOREACH_ATTRIBUTE_STDTYPE_1ARG(ADD_ATTRIBUTE)
        }
        stream_.put_description(step_, rank_, ranks_, format_description(description_));
        description_ = {description_.run, false, {}, {}};
        is_in_step_ = false;
        has_ended_step_ = true;
        greatest(0);
    }

    void
    DoClose(int transport) override
    {
        if (greatest(is_in_step_)) {
            begin_if_needed();
            EndStep();
        }
        description_.is_end = true;
        if (rank_ == 0)
            stream_.put_description(step_ + has_ended_step_, 0, 1,
                                    format_description(description_));
        Engine::DoClose(transport);
    }

#define DEFINE_PUTS(T)                                                                             \
    void DoPutSync(adios2::Variable<T> variable, const T *values) override                         \
    {                                                                                              \
        put(variable, values);                                                                     \
    }                                                                                              \
    void DoPutDeferred(adios2::Variable<T> variable, const T *values) override                     \
    {                                                                                              \
        put(variable, values);                                                                     \
    }
    ADIOS2_FOREACH_STDTYPE_1ARG(DEFINE_PUTS)

#define REFUSE_SPAN(T)                                                                             \
    void DoPut(adios2::Variable<T>, adios2::Variable<T>::Span &, bool, const T &) override         \
    {                                                                                              \
        stream_.fail("a plug-in cannot give a span: put from memory");                             \
    }
    ADIOS2_FOREACH_PRIMITIVE_STDTYPE_1ARG(REFUSE_SPAN)

  private:
    Description description_ = {};
    std::set<std::string> retained_;
    uint64_t kept_steps_ = 0;
    bool is_in_step_ = false;
    bool has_ended_step_ = false;

    // Appending takes the place of the last run's end, or follows its last step if it has died.
    void
    begin_run()
    {
        std::optional<uint64_t> last =
            m_OpenMode == adios2::Mode::Append ? stream_.last_step() : std::nullopt;
        std::vector<std::string> texts =
            last ? stream_.get_descriptions(*last, 0) : std::vector<std::string>();
        Description earlier = texts.empty() ? Description{} : parse_description(texts[0]);

        if (!last)
            stream_.remove();
        step_ = last.value_or(0) + (!texts.empty() && !earlier.is_end);
        description_.run = texts.empty() ? std::random_device()() : earlier.run;
        stream_.retain_descriptions(kept_steps_ ? kept_steps_ + 1 : 0); // the end takes a place
    }

    void
    begin_if_needed()
    {
        if (!is_in_step_)
            BeginStep(adios2::StepMode::Append, -1);
    }

    template <class T>
    void
    add_attribute(const adios2::Attribute<T> &attribute)
    {
        if (!attribute)
            return;
        description_.attributes.push_back(
            {attribute.Name(), attribute.Type(), attribute.IsValue(), {}});
        for (const T &value : attribute.Data())
            description_.attributes.back().values.push_back(bytes_of(value));
    }

    template <class T>
    void
    put(const adios2::Variable<T> &variable, const T *values)
    {
        const adios2::ShapeID shape = variable.ShapeID();
        Block block = {variable.Name(),
                       variable.Type(),
                       Kind::global_value,
                       {},
                       {},
                       {},
                       {},
                       rank_ << block_bits | description_.blocks.size()};

        begin_if_needed();
        if (shape == adios2::ShapeID::GlobalValue || shape == adios2::ShapeID::LocalValue) {
            block.kind = shape == adios2::ShapeID::LocalValue ? Kind::local_value : block.kind;
            block.value = bytes_of(*values);
        } else {
            place(block, shape, variable.Shape(), variable.Start(), variable.Count());
            put_block(stream_, step_, block,
                      region_of(selection_of(variable), block.start, block.count, sizeof(T)),
                      values);
        }
        description_.blocks.push_back(block);
    }

    // A joined array's shape has 1 in the dimension along which it is joined, and 0 in the others.
    void
    place(Block &block, adios2::ShapeID kind, const Dims &shape, const Dims &start,
          const Dims &count)
    {
        bool is_global = kind == adios2::ShapeID::GlobalArray;

        block.kind = is_global                              ? Kind::global_array
                     : kind == adios2::ShapeID::JoinedArray ? Kind::joined_array
                                                            : Kind::local_array;
        block.count = reorder(count);
        block.start = is_global ? reorder(start) : Dims(count.size());
        block.shape = block.kind == Kind::local_array ? block.count : reorder(shape);
        for (size_t &size : block.shape)
            size = block.kind == Kind::joined_array ? size == adios2::JoinedDim : size;
        // One more than of the descriptions, since the arrays of a step come before those.
        if (kept_steps_ && retained_.insert(block.variable).second)
            stream_.check(spillway_staging_retain(
                stream_.handle(), stream_.staged_name(block.variable).c_str(), kept_steps_ + 2));
    }
};

} // namespace

Engine *
create_writer(const Opening &opening)
{
    return new Writer(opening);
}

} // namespace spillway
