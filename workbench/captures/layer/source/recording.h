// What the program has recorded into a command buffer.
#pragma once

#include <string_view>

#include "device.h"
#include "log.h"

struct Pool {
    uint32_t family;
    bool is_protected;
    std::set<VkCommandBuffer> buffers;
};

// One recorded dispatch. It may be executed any number of times.
struct Launch {
    shared_ptr<Pipeline> pipeline;
    uint32_t base[3], groups[3];
    VkBuffer indirect;
    VkDeviceSize indirect_offset;
    // Why its data cannot be kept, if that is known already.
    const char* obstacle;
    // As the program gave them, where a substitute needs other counts.
    uint32_t asked_groups[3];
    // It lies in the log.
    std::string_view push;
    std::vector<BoundSet> sets;
    // The program's own pipeline, if `pipeline` is its substitute.
    shared_ptr<Pipeline> replaced;
    bool follows_dispatch;
    std::optional<uint32_t> slot;
};

// A command that matters when the buffer is submitted.
struct Event {
    enum Kind { dispatch, secondary, begin_label, end_label, mark, suspend } kind;
    // How many commands of the log precede it. A dispatch and a secondary are not in the log.
    size_t position;
    // Which of the recording's launches, for a dispatch.
    size_t launch;
    shared_ptr<struct Recording> executed;
    const char* text;
};

struct Recording {
    Device& device;
    const Table& vk;
    VkCommandBuffer handle;
    shared_ptr<Pool> pool;
    bool is_secondary;

    Log log;
    std::vector<Event> events;
    std::vector<Launch> launches;
    shared_ptr<Stamps> stamps;
    bool continues_render_pass = false;
    // Whether no command since the last timed dispatch gives the device any work.
    bool ends_in_dispatch = false;

    // What the next dispatch would use.
    shared_ptr<Pipeline> pipeline;
    Bytes push;
    std::vector<BoundSet> sets;
    bool conditional = false, uses_descriptor_buffers = false;

    void note(Event::Kind kind, const char* text = nullptr) {
        const char* kept = text ? log.copy(text, strlen(text) + 1) : "";
        events.push_back({kind, log.size(), launches.size(), nullptr, kept});
    }
    shared_ptr<Stamps> new_stamps() const {
        return std::make_shared<Stamps>(device, device.families[pool->family].timestampValidBits);
    }
};

Recording& recording_of(VkCommandBuffer commands);

// Records the dispatch between two timestamps, and gives the first one's slot.
std::optional<uint32_t> record(const Recording& owner, const Launch& launch, Stamps& stamps,
                               VkCommandBuffer commands, bool follows_dispatch);
