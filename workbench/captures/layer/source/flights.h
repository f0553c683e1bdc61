// Work that has been submitted, until it has finished and is in the journal.
#pragma once

#include <deque>
#include <future>
#include <thread>

#include "choosing.h"
#include "journal.h"
#include "snapshots.h"

// One execution of a dispatch.
struct Execution {
    Row row;
    shared_ptr<Pipeline> pipeline;
    // The flight keeps them, if there is a slot.
    const Stamps* stamps;
    std::optional<uint32_t> slot;
    std::unique_ptr<Snapshot> snapshot;
    std::unique_ptr<Trial> trial;
    // Whether the snapshot was on trial, and is not to be written.
    bool is_unwanted;
};

// One submission.
struct Flight {
    std::vector<Execution> executions;
    std::vector<shared_ptr<Stamps>> stamps;
    // If the layer recorded command buffers of its own: their pool, and a fence behind them.
    VkCommandPool pool = VK_NULL_HANDLE;
    VkFence fence = VK_NULL_HANDLE;
};

// Hold the device's mutex for all but `close`.
class Flights {
  public:
    explicit Flights(Device& device) : device(device) {}
    void add(VkQueue queue, Flight flight);
    // Writes what has finished to the journal. It calls no Vulkan function.
    void collect();
    // Destroys what finished flights no longer need.
    void tidy();
    void discard(Flight& flight);
    // Takes the times from the executions that use these stamps, which are to be overwritten.
    void spoil(const Stamps& stamps);
    void close();

  private:
    Device& device;
    std::map<VkQueue, std::deque<Flight>> pending;
    std::deque<Flight> landed;
    // It collects while the program hangs, or waits in a way that the layer does not see.
    std::thread watcher;
    std::promise<void> stop;
    std::atomic<bool> stopping{false};

    void write(Flight& flight);
    void start_watching();
    void watch(std::future<void> stopped);
    void stop_watching();
    static void at_exit();
};
