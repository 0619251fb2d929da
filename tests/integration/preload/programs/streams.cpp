// Usage: streams FILE. Writes records of many sizes through C++ streams, and reads them back.
#include <fstream>
#include <string>

int
main(int, char **argv)
{
    const size_t sizes[] = {3000001, 17, 5000000, 2000, 2000, 700000, 1 << 20};
    std::ofstream out(argv[1], std::ios::binary);

    for (size_t i = 0; i < 21; i++)
        out << i << ' ' << std::string(sizes[i % 7], char('a' + i));
    out.close();

    std::ifstream in(argv[1], std::ios::binary);
    for (size_t i = 0, number = 0; i < 21; i++) {
        std::string record(sizes[i % 7], '\0');

        (in >> number).ignore().read(record.data(), std::streamsize(record.size()));
        if (number != i || record != std::string(record.size(), char('a' + i)))
            return 1;
    }
    return !out;
}
