// Drives the targets in an ordinary build, with the same changes to the same files in every run. It takes what
// libFuzzer's program takes: minnow_seeded_pass --parser=NAME FOLDER. The file that was tried last is left as last-try.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <vector>

extern "C" {
int LLVMFuzzerInitialize(int* argc, char*** argv);
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed);

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t /*room*/) {
    static std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
    if (size == 0) return 0;
    data[random() % size] = random();
    return random() % 8 == 0 ? random() % size : size;
}
}

int main(int argc, char** argv) {
    constexpr unsigned kTries = 5000;
    constexpr size_t kRoom = 16384;
    LLVMFuzzerInitialize(&argc, &argv);
    const std::set<std::filesystem::path> sorted(std::filesystem::directory_iterator(argv[argc - 1]), {});
    std::vector paths(sorted.begin(), sorted.end());
    // A name is a hash, which changes with the random id that MNN's converter writes.
    std::ranges::stable_sort(paths, {}, [](const auto& path) { return file_size(path); });
    if (paths.empty()) return 1;
    for (unsigned i = 0; i < kTries; ++i) {
        std::ifstream seed(paths[i % paths.size()], std::ios::binary);
        std::vector<uint8_t> file(std::istreambuf_iterator<char>(seed), {});
        const size_t size = file.size();
        file.resize(std::max(size, kRoom));
        file.resize(LLVMFuzzerCustomMutator(file.data(), size, file.size(), i));
        std::ofstream("last-try", std::ios::binary).write(reinterpret_cast<const char*>(file.data()), std::ssize(file));
        LLVMFuzzerTestOneInput(file.data(), file.size());
    }
}
