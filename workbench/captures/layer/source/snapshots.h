// Copies of all that one dispatch can reach, from before it and after it.
#pragma once

#include "objects.h"
#include "stamps.h"

struct Launch;

class Snapshot {
  public:
    // Why there is no copy; empty if there is one.
    std::string refusal;

    // Hold the device's mutex.
    Snapshot(Device& device, const Launch& launch);
    explicit Snapshot(Device& device, std::string why) : refusal(std::move(why)), device(device) {}

    uint64_t total_bytes() const;
    // Records the copies: of everything, or after the dispatch of what it may have written.
    void record(VkCommandBuffer commands, bool after) const;
    // Once they have been made.
    void write(uint64_t index) const;

  private:
    // Another thread may free a buffer's memory at any moment, unless it is held.
    struct Held {
        shared_ptr<Buffer> buffer;
        shared_ptr<Memory> memory;

        explicit Held(shared_ptr<Buffer> given)
            : buffer(given), memory(given ? given->memory.lock() : nullptr) {}
        bool is_usable() const { return memory || (buffer && buffer->sparse); }
    };

    // A range of a buffer, or the part of an image that a view shows.
    struct Piece {
        shared_ptr<Buffer> buffer;
        shared_ptr<Memory> memory;
        VkDeviceSize offset = 0, size = 0;
        shared_ptr<Image> image;
        VkImageSubresourceRange range{};
        VkImageLayout layout{};
        std::vector<VkBufferImageCopy> levels;
        bool written = false;
        Json note;
        std::unique_ptr<Readback> copies[2];
    };

    Device& device;
    std::vector<Piece> pieces;
    std::vector<Json> bindings, addressable;
    std::vector<uint32_t> asked_groups;
    bool follows_addresses = false;

    void add_binding(const BoundSet& bound, uint32_t set, uint32_t binding, bool written);
    bool add_buffer(Json& note, const Descriptor& descriptor, VkDeviceSize shift, bool written);
    bool add_image(Json& note, const Descriptor& descriptor, bool written);
    void add_addressable(const Launch& launch, const Usage& usage);
    Json add_range(const Held& held, VkDeviceSize offset, VkDeviceSize size, bool written);
    void allocate();
    void record_image(VkCommandBuffer commands, const Piece& piece, VkBuffer to) const;
};
