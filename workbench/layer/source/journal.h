// The files that one device is recorded into. capturing/journals.py reads them.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "json.h"

// What all processes of one capture share, in a mapped file. capturing/spool.py writes it.
struct Control {
    std::atomic<uint64_t> instances, devices, dispatches, data_bytes, failed_writes;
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

constexpr uint64_t NO_TIME = ~0ull;

// One dispatch that has finished.
struct Row {
    uint64_t index, submitted_ns, start_ticks, ticks, push_at;
    // For a substitute, `arrangement_of` its launch. Otherwise 0.
    uint64_t arrangement;
    uint32_t push_bytes, pipeline, label, queue, groups[3], base[3], indirect;
    uint32_t complete;
};

// A file that grows through a mapping. So adding to it takes no system call, and a crash of the
// program loses nothing.
class Tape {
  public:
    explicit Tape(const std::string& path);
    ~Tape();
    // Gives the offset.
    uint64_t add(const void* data, size_t nbytes);

  private:
    int file;
    char* page = nullptr;
    uint64_t end = 0;
};

class Journal {
  public:
    const uint64_t number = control()->devices++;

    Journal();
    ~Journal();
    void note(const char* kind, Json content);
    // It gives the offset of the bytes, as `push` does.
    uint64_t blob(const void* data, size_t nbytes);
    // Hold the device's mutex for these two.
    uint64_t push(const void* data, size_t nbytes);
    void row(Row row);

  private:
    std::mutex writing;
    Tape rows, pushes;
    int notes, blobs;
    uint64_t blobs_end = 0;
};
