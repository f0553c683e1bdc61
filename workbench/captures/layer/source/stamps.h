// Timestamps around dispatches.
//
// The device copies them to mapped memory at the end of the command buffer, and the layer sees
// from that memory that the work is done. So it needs no fence, and never asks a driver for query
// results, which on some waits until the whole device is idle.
#pragma once

#include "objects.h"

struct Device;

// A buffer that the device copies to and the host reads.
class Readback {
  public:
    VkBuffer buffer = VK_NULL_HANDLE;
    // Null if there was no memory for it.
    uint8_t* mapped = nullptr;

    Readback(Device& device, VkDeviceSize size);
    Readback(const Readback&) = delete;
    ~Readback();

  private:
    Device& device;
    VkDeviceMemory memory = VK_NULL_HANDLE;
};

// Orders all that came before with all that follows, and with the host.
void full_barrier(const Table& vk, VkCommandBuffer commands);

// Room for a few timestamps, and the counts of any indirect dispatch that begins at one.
struct Chunk {
    static constexpr uint32_t STAMPS = 128;
    struct Results {
        uint64_t ticks[STAMPS];
        uint32_t groups[STAMPS][3];
    };
    VkQueryPool pool;
    uint32_t first_query;
    VkBuffer buffer;
    VkDeviceSize offset;
    volatile Results* results;
};

// A device's query pools and their memory, lent in chunks.
class Slabs {
  public:
    explicit Slabs(Device& device) : device(device) {}
    std::optional<Chunk> take();
    void give_back(const std::vector<Chunk>& chunks);
    void close();

  private:
    Device& device;
    std::mutex mutex;
    std::vector<Chunk> spare;
    std::vector<VkQueryPool> pools;
    std::vector<std::unique_ptr<Readback>> memories;
};

// The timestamps of one command buffer. A dispatch runs from the stamp in its slot to the next.
class Stamps {
  public:
    // Whether a submission is still to be read from them.
    bool in_flight = false;

    Stamps(Device& device, uint32_t valid_bits);
    ~Stamps();

    // The slot of a dispatch that begins at the last stamp, if there is room for its end.
    std::optional<uint32_t> last() const;

    // These record commands. `make_room` is for two stamps, and false if there is no memory.
    bool make_room(VkCommandBuffer commands);
    // For the dispatch that begins at the next stamp.
    void copy_groups(VkCommandBuffer commands, VkBuffer from, VkDeviceSize offset);
    uint32_t stamp(VkCommandBuffer commands);
    void publish(VkCommandBuffer commands);

    // Before each submission.
    void blank();
    bool finished() const;
    std::pair<uint64_t, uint64_t> start_and_ticks(uint32_t slot) const;
    const volatile uint32_t* groups(uint32_t slot) const;

  private:
    // A program may leave command buffers behind when it destroys their device.
    weak_ptr<Slabs> lender;
    const Table& vk;
    uint32_t valid_bits, count = 0, published = 0;
    std::vector<Chunk> chunks;

    const Chunk& chunk_of(uint32_t slot) const { return chunks[slot / Chunk::STAMPS]; }
    volatile uint64_t& ticks(uint32_t slot) const {
        return chunk_of(slot).results->ticks[slot % Chunk::STAMPS];
    }
};
