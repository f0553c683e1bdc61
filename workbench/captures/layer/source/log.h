// A copy of the commands in a command buffer, from which another can be recorded.
#pragma once

#include <cstddef>
#include <cstring>
#include <map>
#include <memory_resource>
#include <new>
#include <vector>

#include "table.h"

class Log {
  public:
    // What the log holds that it could not copy, or null if it is whole.
    const char* refused = nullptr;

    template <class T> T* copy(const T* items, size_t count) {
        if (!items || !count) return nullptr;
        void* place = arena.allocate(sizeof(T) * count);
        return static_cast<T*>(std::memcpy(place, items, sizeof(T) * count));
    }

    // `call` takes a table and a command buffer, and may hold only plain values.
    template <class Call> void add(const Call& call) {
        auto play = [](const void* held, const Table& vk, VkCommandBuffer commands) {
            (*static_cast<const Call*>(held))(vk, commands);
        };
        entries.push_back({play, new (arena.allocate(sizeof call)) Call(call)});
    }

    void refuse(const char* what) { refused = what; }
    size_t size() const { return entries.size(); }

    void play(size_t from, size_t to, const Table& vk, VkCommandBuffer commands) const {
        for (size_t at = from; at < to; at++) entries[at].play(entries[at].held, vk, commands);
    }

    void clear() {
        entries.clear();
        arena.release();
        refused = nullptr;
    }

  private:
    struct Entry {
        void (*play)(const void*, const Table&, VkCommandBuffer);
        const void* held;
    };
    std::vector<Entry> entries;
    std::pmr::monotonic_buffer_resource arena{1 << 14};
};

// Makes a struct point to copies of what it points to. The others' are generated.
void deepen(Log& log, VkWriteDescriptorSet& write);
const void* copy_chain(Log& log, const void* first);

// One name of one of a device's functions. An extension's name comes before the core's.
struct Function {
    const char* spelling;
    const char* name;
    size_t offset_in_table;
    PFN_vkVoidFunction twin;
};
extern const std::vector<Function> functions;

struct Format {
    const char* name;
    uint32_t texel_bytes;
};
extern const std::map<VkFormat, Format> color_formats;
