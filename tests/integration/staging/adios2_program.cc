// adios2_program write|append|read|misread XML [STEPS]: an ordinary ADIOS2 program, whose engine is
// chosen by the XML file. The reader prints all that it finds, so that engines can be compared.
#include <adios2.h>

#include <iostream>

namespace
{

template <class T>
std::vector<T>
numbers(size_t count, size_t first)
{
    std::vector<T> values(count);

    for (size_t i = 0; i < count; i++)
        values[i] = static_cast<T>(first + i);
    return values;
}

void
write(adios2::IO io, adios2::Mode mode, size_t steps)
{
    adios2::Engine engine = io.Open("stream.bp", mode);
    auto field = io.DefineVariable<double>("field", {6, 4, 5}, {0, 0, 0}, {3, 4, 5});
    auto particles = io.DefineVariable<int16_t>("particles", {}, {}, {3});
    auto table =
        io.DefineVariable<float>(std::string(100, 'n'), {adios2::JoinedDim, 2}, {}, {1, 2});
    auto time = io.DefineVariable<uint64_t>("time");
    auto label = io.DefineVariable<std::string>("label");
    auto own = io.DefineVariable<int32_t>("own", {adios2::LocalValueDim});

    io.DefineAttribute<std::string>("unit", "\xc2\xb5m", "field");
    io.DefineAttribute<double>("origin", numbers<double>(3, 7).data(), 3);
    for (size_t step = 0; step < steps; step++) {
        engine.BeginStep();
        size_t now = engine.CurrentStep();
        for (size_t half = 0; half < 2; half++) {
            field.SetSelection({{3 * half, 0, 0}, {3, 4, 5}});
            field.SetMemorySelection({{1, 1, 1}, {5, 6, 7}});
            engine.Put(field, numbers<double>(210, 1000 * now + 300 * half).data(),
                       adios2::Mode::Sync);
            table.SetSelection({{}, {half + 1, 2}});
            engine.Put(table, numbers<float>(4, 10 * half).data(), adios2::Mode::Sync);
            particles.SetSelection({{}, {now + 2 * half}});
            if (now % 2 == 1)
                engine.Put(particles, numbers<int16_t>(now + 2, half).data(), adios2::Mode::Sync);
        }
        engine.Put(own, static_cast<int32_t>(now));
        engine.Put(time, UINT64_MAX - now);
        engine.Put(label, "step \xff " + std::to_string(now));
        engine.EndStep();
    }
    engine.Close();
}

template <class T>
void
print(adios2::Engine &engine, adios2::Variable<T> variable)
{
    std::vector<T> values;

    engine.Get(variable, values, adios2::Mode::Sync);
    std::cout << variable.Name();
    for (const T &value : values)
        std::cout << ' ' << value;
    std::cout << '\n';
}

void
read_step(adios2::IO &io, adios2::Engine &engine, bool gives_counts)
{
    auto field = io.InquireVariable<double>("field");
    auto particles = io.InquireVariable<int16_t>("particles");
    std::vector<double> padded(60);
    std::string label;

    engine.Get("label", label, adios2::Mode::Sync);
    std::cout << "step " << engine.CurrentStep() << ": " << label << ' '
              << io.InquireAttribute<std::string>("unit", "field").Data()[0] << ' '
              << io.InquireAttribute<double>("origin").Data()[2] << '\n';
    for (auto &[name, facts] : io.AvailableVariables())
        std::cout << name << ' ' << facts["Type"] << ' ' << facts["Shape"] << '\n';
    print(engine, field);
    print(engine, io.InquireVariable<uint64_t>("time"));
    print(engine, io.InquireVariable<int32_t>("own"));
    print(engine, io.InquireVariable<float>(std::string(100, 'n')));
    field.SetSelection({{2, 1, 3}, {3, 2, 2}});
    print(engine, field);
    field.SetMemorySelection({{1, 0, 2}, {4, 3, 5}});
    engine.Get(field, padded.data(), adios2::Mode::Sync);
    for (double value : padded)
        std::cout << value << ' ';
    if (!particles)
        return;
    for (const auto &block : engine.BlocksInfo(particles, engine.CurrentStep())) {
        particles.SetBlockSelection(block.BlockID);
        if (gives_counts)
            particles.SetSelection({{0}, block.Count});
        print(engine, particles);
    }
}

void
read(adios2::IO io, bool gives_counts)
{
    adios2::Engine engine = io.Open("stream.bp", adios2::Mode::Read);

    for (adios2::StepStatus status; (status = engine.BeginStep(adios2::StepMode::Read, 0.1F)) !=
                                    adios2::StepStatus::EndOfStream;) {
        if (status == adios2::StepStatus::OK) {
            read_step(io, engine, gives_counts);
            engine.EndStep();
        } else {
            std::clog << "waiting\n";
        }
    }
    engine.Close();
}

} // namespace

int
main(int argc, char **argv)
try {
    const std::string verb = argv[1];
    adios2::ADIOS adios{std::string(argv[2])};

    if (argc > 3)
        write(adios.DeclareIO("output"),
              verb == "append" ? adios2::Mode::Append : adios2::Mode::Write, std::stoul(argv[3]));
    else
        read(adios.DeclareIO("output"), verb == "read");
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
