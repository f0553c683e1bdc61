// The files that one device is recorded into. capturing/journals.py reads them.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "json.h"

// What all processes of one capture share, in a mapped file. capturing/spool.py writes it.
struct Control {
    std::atomic<uint64_t> instances, devices, dispatches, data_bytes;
    // The errno of a write that lost more than a dispatch's data, or 0.
    std::atomic<uint64_t> write_error;
    uint64_t max_dispatch_bytes, max_total_bytes;
    uint64_t keeps_first, swaps;
    // How many distinct launches of one substitute are kept.
    uint64_t most_launches;
    uint64_t chosen_count;

    // The indices of the dispatches whose data is kept follow, in order.
    const uint64_t* chosen() const { return reinterpret_cast<const uint64_t*>(this + 1); }
    bool keeps_data() const { return keeps_first || swaps || chosen_count; }
};

// Null if this process is not being captured.
Control* control();
std::string in_spool(const std::string& name);
// Ask before a file grows: going past the limit on a file's size kills the process.
bool is_past_limit(uint64_t file_bytes);

constexpr uint64_t NO_TIME = ~0ull;

// One dispatch that has finished.
struct Row {
    uint64_t index, submitted_ns, start_ticks, ticks, push_at;
    // For a substitute, `arrangement_of` its launch. Otherwise 0.
    uint64_t arrangement;
    uint32_t push_bytes, pipeline, label, queue, groups[3], base[3], indirect;
    uint32_t complete;
};

// Bytes that are written through a mapping. So adding to them takes no system call, and a crash of
// the program loses nothing. Each page is a file, which the workbench takes once the next exists.
class Tape {
  public:
    explicit Tape(std::string path) : path(std::move(path)) {}
    ~Tape();
    // Gives the offset. After one failure nothing more is added, so that the offsets stay true.
    uint64_t add(const void* data, size_t nbytes);

  private:
    const std::string path;
    char* page = nullptr;
    uint64_t end = 0;
    bool has_failed = false;
};

// A file to which bytes are added whole or not at all.
class GrowingFile {
  public:
    explicit GrowingFile(const std::string& path);
    ~GrowingFile();
    // Gives the offset, unless they could not be written.
    std::optional<uint64_t> add(std::string_view bytes);

  private:
    std::mutex writing;
    int file = -1;
    uint64_t end = 0;
};

// On a full disk, it takes its room from the spool's reserve, and then from dispatches' data.
class Journal {
  public:
    const uint64_t number = control()->devices++;

    Journal();
    void note(const char* kind, Json content);
    // It gives the offset of the SPIR-V, as `push` does of its bytes.
    std::optional<uint64_t> code(const void* data, size_t nbytes);
    // Hold the device's mutex for these two.
    uint64_t push(const void* data, size_t nbytes);
    void row(Row row);

  private:
    Tape rows, pushes;
    GrowingFile notes, codes;
};

// Write a dispatch's copies, one after another, to a file of its own. Gives an errno, or 0.
int write_data(uint64_t index, const std::vector<std::string_view>& copies);
