#include "flights.h"

#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "device.h"

namespace {

constexpr auto WATCH_PERIOD = std::chrono::milliseconds(20);
constexpr auto MOST_PATIENCE = std::chrono::milliseconds(250);

// Each has the number of its process, since a fork has none of its parent's threads.
auto& watched = *new std::map<Flights*, pid_t>;
auto& watched_mutex = *new std::mutex;

// After a wait, so that the program cannot crash with finished work unrecorded.
VkResult collected(VkResult result, Device& device) {
    if (result != VK_SUCCESS) return result;
    std::lock_guard lock(device.mutex);
    device.flights.collect();
    device.flights.tidy();
    return result;
}

}  // namespace

void Flights::add(VkQueue queue, Flight flight) {
    pending[queue].push_back(std::move(flight));
    if (!watcher.joinable() && !stopping) start_watching();
}

void Flights::collect() {
    auto is_finished = [](const shared_ptr<Stamps>& each) { return each->finished(); };
    for (auto& [queue, flights] : pending) {
        while (!flights.empty()) {
            Flight& first = flights.front();
            if (!std::all_of(first.stamps.rbegin(), first.stamps.rend(), is_finished)) break;
            write(first);
            if (first.pool) landed.push_back(std::move(first));
            flights.pop_front();
        }
    }
}

void Flights::write(Flight& flight) {
    for (Execution& each : flight.executions) {
        Row& row = each.row;
        row.ticks = NO_TIME;
        if (each.slot)
            std::tie(row.start_ticks, row.ticks) = each.stamps->start_and_ticks(*each.slot);
        if (each.slot && row.indirect) std::copy_n(each.stamps->groups(*each.slot), 3, row.groups);
        device.chooser.end_trial(each);
        if (each.snapshot && !each.is_unwanted) each.snapshot->write(row.index);
        each.pipeline->has_finished = true;
        device.journal.row(row);
    }
    for (auto& each : flight.stamps) each->in_flight = false;
}

void Flights::spoil(const Stamps& stamps) {
    for (auto& [queue, flights] : pending)
        for (Flight& flight : flights)
            for (Execution& each : flight.executions)
                if (each.stamps == &stamps) each.slot.reset();
}

void Flights::tidy() {
    while (!landed.empty() && landed.front().fence &&
           device.vk.GetFenceStatus(device.handle, landed.front().fence) == VK_SUCCESS) {
        discard(landed.front());
        landed.pop_front();
    }
}

void Flights::discard(Flight& flight) {
    device.vk.DestroyCommandPool(device.handle, flight.pool, nullptr);
    device.vk.DestroyFence(device.handle, flight.fence, nullptr);
}

void Flights::start_watching() {
    // The program's signals are for its own threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    watcher = std::thread(&Flights::watch, this, stop.get_future());
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    std::lock_guard lock(watched_mutex);
    // Registered after the driver's own handlers, so it runs before they unmap what it reads.
    if (watched.empty()) std::atexit(at_exit);
    watched[this] = getpid();
}

// It never waits long for the mutex: a signal's handler may call exit() on the thread that has it.
void Flights::watch(std::future<void> stopped) {
    for (bool is_last = false; !is_last;) {
        is_last = stopped.wait_for(WATCH_PERIOD) == std::future_status::ready;
        std::unique_lock lock(device.mutex, MOST_PATIENCE);
        if (lock) collect();
    }
}

void Flights::stop_watching() {
    if (stopping.exchange(true)) return;
    stop.set_value();
    if (watcher.joinable()) watcher.join();
}

void Flights::at_exit() {
    std::unique_lock lock(watched_mutex);
    auto open = std::exchange(watched, {});
    lock.unlock();
    for (auto [flights, process] : open)
        if (process == getpid()) flights->stop_watching();
}

void Flights::close() {
    {
        std::lock_guard lock(watched_mutex);
        watched.erase(this);
    }
    // The program has waited for its work, but not for the layer's fences behind that.
    device.vk.DeviceWaitIdle(device.handle);
    stop_watching();
    collect();
    for (auto& [queue, flights] : pending)
        for (Flight& each : flights) discard(each);
    for (Flight& each : landed) discard(each);
    pending.clear();
    landed.clear();
}

HOOK(always, VkResult, WaitForFences, VkDevice handle, uint32_t count, const VkFence* fences,
     VkBool32 all, uint64_t timeout) {
    Device& device = device_of(handle);
    return collected(device.vk.WaitForFences(handle, count, fences, all, timeout), device);
}

HOOK(always, VkResult, GetFenceStatus, VkDevice handle, VkFence fence) {
    Device& device = device_of(handle);
    return collected(device.vk.GetFenceStatus(handle, fence), device);
}

HOOK(always, VkResult, WaitSemaphores, VkDevice handle, const VkSemaphoreWaitInfo* info,
     uint64_t timeout) {
    Device& device = device_of(handle);
    return collected(device.vk.WaitSemaphores(handle, info, timeout), device);
}

HOOK(always, VkResult, GetSemaphoreCounterValue, VkDevice handle, VkSemaphore semaphore,
     uint64_t* value) {
    Device& device = device_of(handle);
    return collected(device.vk.GetSemaphoreCounterValue(handle, semaphore, value), device);
}

HOOK(always, VkResult, QueueWaitIdle, VkQueue queue) {
    Device& device = device_of(queue);
    return collected(device.vk.QueueWaitIdle(queue), device);
}

HOOK(always, VkResult, DeviceWaitIdle, VkDevice handle) {
    Device& device = device_of(handle);
    return collected(device.vk.DeviceWaitIdle(handle), device);
}
