// Numbering the dispatches of a submission, and copying the data of the chosen ones.
//
// Only now is it known which those are. A command buffer that holds one is recorded anew from its
// log, with copies around the dispatch, and that twin is submitted in its place. So is a buffer
// whose timestamps an earlier submission is still writing.
#include <algorithm>
#include <chrono>

#include "bindings.h"
#include "recording.h"

namespace {

class Submission {
  public:
    explicit Submission(VkQueue handle)
        : device(device_of(handle)),
          handle(handle),
          lock(device.mutex),
          queue(device.queue(handle)) {
        device.flights.collect();
    }

    // Gives the command buffer to submit in its place.
    VkCommandBuffer take(VkCommandBuffer commands) {
        const Recording& recording = recording_of(commands);
        size_t first = flight.executions.size();
        Walk walk;
        walk.launches.reserve(recording.launches.size());
        if (first == 0) flight.executions.reserve(recording.launches.size());
        list(recording, walk);
        if (walk.launches.empty()) return commands;
        uint64_t index = control()->dispatches.fetch_add(walk.launches.size());
        bool copies = false;
        for (size_t i = 0; i < walk.launches.size(); i++) {
            Execution& each = flight.executions[first + i];
            each.row.index = index + i;
            const Launch& launch = *walk.launches[i];
            Chooser::Choice choice = device.chooser.choose(launch, each.row);
            if (choice == Chooser::no) continue;
            each.snapshot = snapshot_of(launch, walk);
            if (choice == Chooser::on_trial) device.chooser.begin_trial(each, launch);
            copies |= each.snapshot->refusal.empty();
        }
        if ((copies || walk.stamps_are_busy) && obstacle(walk).empty())
            if (VkCommandBuffer twin = record_twin(recording, first)) return twin;
        use_own_stamps(walk, first);
        return commands;
    }

    template <class Submit> VkResult send(Submit submit) {
        lock.unlock();
        auto now = std::chrono::steady_clock::now().time_since_epoch();
        VkResult result = submit();
        if (result == VK_SUCCESS && flight.pool) {
            VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
            if (device.vk.CreateFence(device.handle, &info, nullptr, &flight.fence) == VK_SUCCESS)
                device.vk.QueueSubmit(handle, 0, nullptr, flight.fence);
        }
        for (Execution& each : flight.executions)
            each.row.submitted_ns = std::chrono::nanoseconds(now).count();
        lock.lock();
        if (result != VK_SUCCESS) {
            for (auto& each : flight.stamps) each->in_flight = false;
            for (Execution& each : flight.executions) device.chooser.end_trial(each);
            device.flights.discard(flight);
        } else if (!flight.executions.empty()) {
            device.flights.add(handle, std::move(flight));
        }
        device.flights.tidy();
        return result;
    }

  private:
    // What one primary command buffer executes, with its secondaries.
    struct Walk {
        std::vector<const Launch*> launches;
        std::vector<shared_ptr<Stamps>> stamps;
        bool stamps_are_busy = false;
        const char* refused = nullptr;
    };

    Device& device;
    VkQueue handle;
    std::unique_lock<std::recursive_timed_mutex> lock;
    Queue& queue;
    Flight flight;
    std::optional<uint32_t> label;
    std::string_view last_push;
    uint64_t last_push_at = 0;

    void list(const Recording& recording, Walk& walk) {
        if (recording.log.refused) walk.refused = recording.log.refused;
        if (recording.pool->is_protected) walk.refused = "protected work";
        if (const auto& own = recording.stamps) {
            bool again = std::count(walk.stamps.begin(), walk.stamps.end(), own);
            walk.stamps_are_busy |= again || own->in_flight;
            walk.stamps.push_back(own);
        }
        for (const Event& event : recording.events) {
            if (event.kind == Event::dispatch) {
                const Launch& launch = recording.launches[event.launch];
                walk.launches.push_back(&launch);
                flight.executions.push_back(execution_of(launch, recording));
            } else if (event.kind == Event::secondary) {
                list(*event.executed, walk);
            } else if (event.kind != Event::suspend) {
                if (event.kind == Event::begin_label) queue.command_labels.begin(event.text);
                if (event.kind == Event::end_label) queue.command_labels.end();
                queue.mark = event.kind == Event::mark ? event.text : "";
                label.reset();
            }
        }
        if (!recording.is_secondary && !queue.mark.empty()) {
            queue.mark.clear();
            label.reset();
        }
    }

    Execution execution_of(const Launch& launch, const Recording& owner) {
        if (launch.push != last_push) {
            last_push = launch.push;
            last_push_at = device.journal.push(last_push.data(), last_push.size());
        }
        if (!label) {
            auto [known, is_new] = device.labels.emplace(queue.label(), device.labels.size());
            if (is_new)
                device.journal.note("label", Json()("id", known->second)("text", known->first));
            label = known->second;
        }
        Row row{};
        row.push_at = last_push_at;
        row.push_bytes = launch.push.size();
        row.pipeline = launch.pipeline->id;
        row.arrangement = launch.replaced ? arrangement_of(launch) : 0;
        row.label = *label;
        row.queue = queue.number;
        row.indirect = launch.indirect != VK_NULL_HANDLE;
        std::copy_n(launch.groups, 3, row.groups);
        std::copy_n(launch.base, 3, row.base);
        return {row, launch.pipeline, owner.stamps.get(), launch.slot};
    }

    // Why the command buffer cannot be recorded anew; empty if it can.
    std::string obstacle(const Walk& walk) const {
        if (!device.unknown_command.empty())
            return "the program may use " + device.unknown_command +
                   ", which is newer than the installed Vulkan headers";
        if (walk.refused)
            return std::string("the layer cannot record its command buffer anew: it has ") +
                   walk.refused;
        return "";
    }

    std::unique_ptr<Snapshot> snapshot_of(const Launch& launch, const Walk& walk) {
        std::string why = obstacle(walk);
        return why.empty() ? std::make_unique<Snapshot>(device, launch)
                           : std::make_unique<Snapshot>(device, why);
    }

    void use_own_stamps(const Walk& walk, size_t first) {
        for (auto& each : walk.stamps) {
            if (each->in_flight) {
                // Two executions write them, so neither's times can be told.
                device.flights.spoil(*each);
                for (Execution& other : flight.executions)
                    if (other.stamps == each.get()) other.slot.reset();
            } else {
                launch_with(each);
            }
        }
        for (size_t i = first; i < flight.executions.size(); i++) {
            auto& snapshot = flight.executions[i].snapshot;
            if (snapshot && snapshot->refusal.empty())
                snapshot = std::make_unique<Snapshot>(device, "there was no memory to copy it");
        }
    }

    void launch_with(const shared_ptr<Stamps>& stamps) {
        stamps->blank();
        stamps->in_flight = true;
        flight.stamps.push_back(stamps);
    }

    // Null if the driver has no memory for it.
    VkCommandBuffer record_twin(const Recording& recording, size_t first) {
        const Table& vk = device.vk;
        VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                     recording.pool->family};
        if (!flight.pool && vk.CreateCommandPool(device.handle, &pool, nullptr, &flight.pool))
            return nullptr;
        VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                        flight.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBuffer twin;
        if (vk.AllocateCommandBuffers(device.handle, &one, &twin)) return nullptr;
        // The loader does this for the program's own, so that layers can tell their device.
        std::memcpy(twin, device.handle, sizeof(void*));
        VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        if (vk.BeginCommandBuffer(twin, &begin)) return nullptr;
        auto stamps = recording.new_stamps();
        std::vector<std::optional<uint32_t>> slots;
        play(recording, twin, *stamps, first, slots);
        stamps->publish(twin);
        if (vk.EndCommandBuffer(twin) || std::count(slots.begin(), slots.end(), std::nullopt))
            return nullptr;
        for (size_t i = 0; i < slots.size(); i++) {
            flight.executions[first + i].stamps = stamps.get();
            flight.executions[first + i].slot = slots[i];
        }
        launch_with(stamps);
        return twin;
    }

    // A secondary sets all the state that it needs, so its commands can stand in the primary.
    void play(const Recording& recording, VkCommandBuffer twin, Stamps& stamps, size_t first,
              std::vector<std::optional<uint32_t>>& slots) {
        size_t played = 0;
        bool was_copied = false;
        for (const Event& event : recording.events) {
            recording.log.play(played, event.position, device.vk, twin);
            played = event.position;
            if (event.kind == Event::secondary) play(*event.executed, twin, stamps, first, slots);
            if (event.kind == Event::suspend) stamps.publish(twin);
            if (event.kind != Event::dispatch) continue;
            const Snapshot* snapshot = flight.executions[first + slots.size()].snapshot.get();
            if (snapshot) snapshot->record(twin, false);
            const Launch& launch = recording.launches[event.launch];
            bool follows_dispatch = launch.follows_dispatch && !was_copied && !snapshot;
            slots.push_back(record(recording, launch, stamps, twin, follows_dispatch));
            if (snapshot) snapshot->record(twin, true);
            was_copied = snapshot;
        }
        recording.log.play(played, recording.log.size(), device.vk, twin);
    }
};

}  // namespace

HOOK(always, VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo* given,
     VkFence fence) {
    Submission submission(queue);
    Log copies;
    VkSubmitInfo* batches = copies.copy(given, count);
    for (uint32_t i = 0; i < count; i++) {
        VkCommandBuffer* buffers =
            copies.copy(given[i].pCommandBuffers, given[i].commandBufferCount);
        for (uint32_t n = 0; n < given[i].commandBufferCount; n++)
            buffers[n] = submission.take(buffers[n]);
        batches[i].pCommandBuffers = buffers;
    }
    return submission.send(
        [&] { return device_of(queue).vk.QueueSubmit(queue, count, batches, fence); });
}

HOOK(always, VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2* given,
     VkFence fence) {
    Submission submission(queue);
    Log copies;
    VkSubmitInfo2* batches = copies.copy(given, count);
    for (uint32_t i = 0; i < count; i++) {
        auto* buffers = copies.copy(given[i].pCommandBufferInfos, given[i].commandBufferInfoCount);
        for (uint32_t n = 0; n < given[i].commandBufferInfoCount; n++)
            buffers[n].commandBuffer = submission.take(buffers[n].commandBuffer);
        batches[i].pCommandBufferInfos = buffers;
    }
    return submission.send(
        [&] { return device_of(queue).vk.QueueSubmit2(queue, count, batches, fence); });
}

HOOK(always, void, QueueBeginDebugUtilsLabelEXT, VkQueue queue, const VkDebugUtilsLabelEXT* label) {
    Device& device = device_of(queue);
    device.vk.QueueBeginDebugUtilsLabelEXT(queue, label);
    std::lock_guard lock(device.mutex);
    device.queue(queue).labels.begin(label->pLabelName);
}

HOOK(always, void, QueueEndDebugUtilsLabelEXT, VkQueue queue) {
    Device& device = device_of(queue);
    device.vk.QueueEndDebugUtilsLabelEXT(queue);
    std::lock_guard lock(device.mutex);
    device.queue(queue).labels.end();
}
