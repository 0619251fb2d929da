// BeginStep defines the step's variables from the writers' descriptions. Each Get copies at once.
#include "client/adios2/engine.hh"

#include <chrono>
#include <iostream>
#include <map>

namespace spillway
{

namespace
{

// So long a step's other writers are waited for, before a look whether the step has been deleted.
constexpr int64_t writers_timeout_ms = 1000;
constexpr uint64_t not_ready = UINT64_MAX;

struct Variable {
    Dims shape;
    std::vector<Block> blocks;
    std::vector<int> writers;
    std::vector<Dims> shown; // each block's start and count, in the program's order
    Dims shown_shape;
    std::vector<const char *> texts; // each block's value, as ADIOS2 wants a string's
};

class Reader : public Engine
{
  public:
    using Engine::Engine;

    adios2::StepStatus
    BeginStep(adios2::StepMode, float timeout_seconds) override
    {
        std::vector<Description> descriptions = await_step(timeout_seconds);

        if (descriptions.empty())
            return adios2::StepStatus::NotReady;
        if (step_ > next_ && rank_ == 0)
            std::cerr << "spillway: stream " << m_Name << ": this reader has missed steps " << next_
                      << " to " << step_ - 1 << ", which are no longer kept\n";
        run_ = descriptions[0].run;
        next_ = step_ + !descriptions[0].is_end;
        if (descriptions[0].is_end)
            return adios2::StepStatus::EndOfStream;
        define(descriptions);
        return adios2::StepStatus::OK;
    }

    void
    EndStep() override
    {
    }

    adios2::MinVarInfo *
    MinBlocksInfo(const std::string &name, size_t) const override
    {
        const Variable &variable = find(name);
        const Block &first = variable.blocks[0];
        auto info = std::make_unique<adios2::MinVarInfo>(
            static_cast<int>(first.count.size()),
            variable.shape.empty() ? nullptr : variable.shown_shape.data());

        info->Step = step_;
        info->WasLocalValue = false;
        info->IsValue = first.kind < Kind::global_array;
        for (size_t i = 0; i < variable.blocks.size(); i++) {
            const void *value = first.type == adios2::GetType<std::string>()
                                    ? static_cast<const void *>(&variable.texts[i])
                                    : variable.texts[i];

            info->BlocksInfo.push_back({variable.writers[i],
                                        i,
                                        variable.shown[2 * i].data(),
                                        variable.shown[2 * i + 1].data(),
                                        {},
                                        const_cast<void *>(value)});
        }
        return info.release();
    }

#define DEFINE_GETS(T)                                                                             \
    void DoGetSync(adios2::Variable<T> variable, std::add_pointer_t<T> values) override            \
    {                                                                                              \
        get(variable, values, selection_of(variable));                                             \
    }                                                                                              \
    void DoGetDeferred(adios2::Variable<T> variable, std::add_pointer_t<T> values) override        \
    {                                                                                              \
        get(variable, values, selection_of(variable));                                             \
    }                                                                                              \
    void DoGetSync(adios2::Variable<T> variable, std::add_pointer_t<T> values,                     \
                   const adios2::core::Selection &selection) override                              \
    {                                                                                              \
        get(variable, values, selection);                                                          \
    }                                                                                              \
    void DoGetDeferred(adios2::Variable<T> variable, std::add_pointer_t<T> values,                 \
                       const adios2::core::Selection &selection) override                          \
    {                                                                                              \
        get(variable, values, selection);                                                          \
    }
    ADIOS2_FOREACH_STDTYPE_1ARG(DEFINE_GETS)

  private:
    std::map<std::string, Variable> variables_;
    std::optional<uint64_t> run_;
    uint64_t next_ = 0;

    std::vector<Description>
    read_descriptions(uint64_t step, int64_t timeout_ms)
    {
        std::vector<Description> descriptions;

        for (const std::string &text : stream_.get_descriptions(step, timeout_ms))
            descriptions.push_back(parse_description(text));
        if (!descriptions.empty() && run_ && *run_ != descriptions[0].run)
            stream_.fail("a writer has opened it anew, and removed the steps that were being read");
        return descriptions;
    }

    // All ranks take the same step, or none.
    std::vector<Description>
    await_step(float timeout_seconds)
    {
        using namespace std::chrono;
        const auto deadline = steady_clock::now() + duration<double>(timeout_seconds);

        for (;;) {
            int64_t left_ms = std::max<int64_t>(
                duration_cast<milliseconds>(deadline - steady_clock::now()).count(), 0);
            std::optional<uint64_t> found =
                stream_.await_step(next_, timeout_seconds < 0 ? SPILLWAY_FOREVER : left_ms);
            uint64_t step = greatest(found.value_or(not_ready));
            if (step == not_ready)
                return {};

            std::vector<Description> descriptions = read_descriptions(
                step,
                timeout_seconds < 0 ? writers_timeout_ms : std::min(left_ms, writers_timeout_ms));
            if (!greatest(descriptions.empty())) {
                step_ = step;
                return descriptions;
            }
            if (greatest(timeout_seconds >= 0 && left_ms == 0))
                return {};
        }
    }

    // Local values become one array, and so do the blocks of a joined array.
    void
    add_block(Block block, int writer)
    {
        Variable &variable = variables_[block.variable];
        const Block &first = variable.blocks.empty() ? block : variable.blocks[0];
        size_t dimensions = first.kind == Kind::local_value ? 0 : first.count.size();

        if (block.type != first.type || block.kind != first.kind ||
            block.count.size() != dimensions)
            stream_.fail("the writers disagree on the type or the dimensions of " + block.variable);
        if (block.kind == Kind::local_value) {
            block.start = {variable.blocks.size()};
            block.count = {1};
            variable.shape = {variable.blocks.size() + 1};
        } else if (block.kind == Kind::joined_array) {
            variable.shape.resize(dimensions);
            for (size_t i = 0; i < dimensions; i++) {
                block.start[i] = block.shape[i] ? variable.shape[i] : 0;
                variable.shape[i] = block.start[i] + block.count[i];
            }
        } else if (block.kind == Kind::global_array) {
            variable.shape = block.shape;
        }
        variable.shown.push_back(reorder(block.start));
        variable.shown.push_back(reorder(block.count));
        variable.writers.push_back(writer);
        variable.blocks.push_back(std::move(block));
    }

    template <class T>
    void
    define_variable(const std::string &name, Variable &variable)
    {
        const Block &first = variable.blocks[0];
        const Dims &shape = variable.shown_shape = reorder(variable.shape);

        for (Block &block : variable.blocks) {
            if constexpr (!std::is_same_v<T, std::string>)
                block.value.resize(sizeof(T));
            variable.texts.push_back(block.value.c_str());
        }
        // ADIOS2 lets only its own engines define an array of strings.
        if (std::is_same_v<T, std::string>)
            m_IO.DefineVariable<T>(name, shape.empty() ? Dims() : Dims{adios2::LocalValueDim});
        else
            m_IO.DefineVariable<T>(name, shape, Dims(shape.size()),
                                   shape.empty() ? reorder(first.count) : shape);
    }

    template <class T>
    void
    define_attribute(const Attribute &attribute)
    {
        std::vector<T> values;

        for (const std::string &bytes : attribute.values)
            values.push_back(value_of<T>(bytes));
        if (attribute.is_single)
            m_IO.DefineAttribute<T>(attribute.name, values[0], "", "/", true);
        else
            m_IO.DefineAttribute<T>(attribute.name, values.data(), values.size(), "", "/", true);
    }

    void
    define(const std::vector<Description> &descriptions)
    {
        for (const auto &known : variables_)
            m_IO.RemoveVariable(known.first);
        variables_.clear();
        for (size_t writer = 0; writer < descriptions.size(); writer++) {
            for (const Block &block : descriptions[writer].blocks)
                add_block(block, static_cast<int>(writer));
            for (const Attribute &attribute : descriptions[writer].attributes) {
#define DEFINE_ATTRIBUTE(T)                                                                        \
    if (attribute.type == adios2::GetType<T>())                                                    \
        define_attribute<T>(attribute);
                ADIOS2_FOREACH_ATTRIBUTE_STDTYPE_1ARG(DEFINE_ATTRIBUTE)
            }
        }
        for (auto &known : variables_) {
#define DEFINE_VARIABLE(T)                                                                         \
    if (known.second.blocks[0].type == adios2::GetType<T>())                                       \
        define_variable<T>(known.first, known.second);
            ADIOS2_FOREACH_STDTYPE_1ARG(DEFINE_VARIABLE)
        }
    }

    const Variable &
    find(const std::string &name) const
    {
        auto found = variables_.find(name);

        if (found == variables_.end())
            stream_.fail("step " + std::to_string(step_) + " has no variable " + name);
        return found->second;
    }

    template <class T>
    void
    get_block(const Variable &variable, const adios2::Variable<T> &handle, T *values,
              const adios2::core::Selection &selection)
    {
        if (selection.GetBlockID() >= variable.blocks.size())
            stream_.fail(handle.Name() + " has no block " + std::to_string(selection.GetBlockID()));
        const Block &block = variable.blocks[selection.GetBlockID()];

        if (block.kind == Kind::local_value && !selection.HasBlockSelection() &&
            variable.blocks.size() > 1)
            stream_.fail("select a block of " + handle.Name() +
                         ", which has a string from each writer");
        if (block.kind < Kind::global_array) {
            *values = value_of<T>(block.value);
        } else if (!selection.GetCount().empty()) {
            copy(block, box_of(handle, selection, block.count), values);
        } else if (block.count == reorder(handle.Count())) {
            copy(block, region_of(selection, block.start, block.count, sizeof(T)), values);
        } else { // ADIOS2 sizes the buffer by the variable's count, whichever block is selected.
            stream_.fail("through a plug-in, ADIOS2 would mistake the size of that block of " +
                         handle.Name() + ": also call SetSelection with its count");
        }
    }

    template <class T>
    Region
    box_of(const adios2::Variable<T> &handle, const adios2::core::Selection &selection,
           const Dims &shape) const
    {
        bool has_box = !selection.GetCount().empty();
        Region region =
            region_of(selection, has_box ? reorder(selection.GetStart()) : Dims(shape.size()),
                      has_box ? reorder(selection.GetCount()) : shape, sizeof(T));

        for (size_t i = 0; i < shape.size(); i++) {
            if (region.start.at(i) + region.count.at(i) > shape[i])
                stream_.fail("the selection lies outside the shape of " + handle.Name());
        }
        return region;
    }

    template <class T>
    void
    get(const adios2::Variable<T> &handle, T *values, const adios2::core::Selection &selection)
    {
        const Variable &variable = find(handle.Name());

        if (selection.GetStepCount() != 1 || selection.GetStepStart() != 0)
            stream_.fail("only the present step can be read");
        if (variable.shape.empty() || std::is_same_v<T, std::string> ||
            (selection.HasBlockSelection() && selection.GetCount().empty())) {
            get_block(variable, handle, values, selection);
            return;
        }

        const Region region = box_of(handle, selection, variable.shape);
        for (const Block &block : variable.blocks) {
            if (block.kind != Kind::local_value)
                copy(block, region, values);
            else if (block.start[0] - region.start[0] < region.count[0])
                values[region.memory_start[0] + block.start[0] - region.start[0]] =
                    value_of<T>(block.value);
        }
    }

    void
    copy(const Block &block, const Region &region, void *values)
    {
        if (!get_overlap(stream_, step_, block, region, values))
            stream_.fail("step " + std::to_string(step_) + " of " + block.variable +
                         " has gone while it was being read: raise the writer's QueueLimit, or see "
                         "whether its node has died");
    }
};

} // namespace

Engine *
create_reader(const Opening &opening)
{
    return new Reader(opening);
}

} // namespace spillway
