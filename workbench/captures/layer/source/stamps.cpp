#include "stamps.h"

#include "device.h"

namespace {

// MoltenVK allows no more in one pool.
constexpr uint32_t POOL_QUERIES = 4096;
constexpr uint64_t BLANK = ~0ull;

std::optional<uint32_t> host_memory_type(const Device& device, uint32_t allowed) {
    constexpr uint32_t SEEN =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    for (uint32_t wish : {SEEN | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, SEEN})
        for (uint32_t i = 0; i < device.memory_properties.memoryTypeCount; i++)
            if (allowed >> i & 1 &&
                (device.memory_properties.memoryTypes[i].propertyFlags & wish) == wish)
                return i;
    return std::nullopt;
}

void barrier(const Table& vk, VkCommandBuffer commands, VkPipelineStageFlags after,
             VkAccessFlags written, VkPipelineStageFlags before, VkAccessFlags used) {
    VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
    vk.CmdPipelineBarrier(commands, after, before, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace

Readback::Readback(Device& device, VkDeviceSize size) : device(device) {
    device.readbacks++;
    device.allocated_bytes += size;
    const Table& vk = device.vk;
    VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size,
                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (vk.CreateBuffer(device.handle, &info, nullptr, &buffer) != VK_SUCCESS) return;
    VkMemoryRequirements needs;
    vk.GetBufferMemoryRequirements(device.handle, buffer, &needs);
    auto type = host_memory_type(device, needs.memoryTypeBits);
    VkMemoryAllocateInfo asked{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                               type.value_or(0)};
    void* at = nullptr;
    if (type && vk.AllocateMemory(device.handle, &asked, nullptr, &memory) == VK_SUCCESS &&
        vk.BindBufferMemory(device.handle, buffer, memory, 0) == VK_SUCCESS &&
        vk.MapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, &at) == VK_SUCCESS &&
        intptr_t(at) != -1)  // lavapipe reports success when the system has refused it the memory.
        mapped = static_cast<uint8_t*>(at);
}

Readback::~Readback() {
    device.readbacks--;
    device.vk.DestroyBuffer(device.handle, buffer, nullptr);
    device.vk.FreeMemory(device.handle, memory, nullptr);
}

void full_barrier(const Table& vk, VkCommandBuffer commands) {
    barrier(vk, commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT,
            VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
}

std::optional<Chunk> Slabs::take() {
    std::lock_guard lock(mutex);
    if (spare.empty()) {
        constexpr uint32_t CHUNKS = POOL_QUERIES / Chunk::STAMPS;
        auto memory = std::make_unique<Readback>(device, CHUNKS * sizeof(Chunk::Results));
        VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                   VK_QUERY_TYPE_TIMESTAMP, POOL_QUERIES};
        VkQueryPool pool;
        if (!memory->mapped || device.vk.CreateQueryPool(device.handle, &info, nullptr, &pool))
            return std::nullopt;
        auto results = reinterpret_cast<Chunk::Results*>(memory->mapped);
        for (uint32_t i = 0; i < CHUNKS; i++)
            spare.push_back(
                {pool, i * Chunk::STAMPS, memory->buffer, i * sizeof *results, results + i});
        pools.push_back(pool);
        memories.push_back(std::move(memory));
    }
    Chunk chunk = spare.back();
    spare.pop_back();
    return chunk;
}

void Slabs::give_back(const std::vector<Chunk>& chunks) {
    std::lock_guard lock(mutex);
    spare.insert(spare.end(), chunks.begin(), chunks.end());
}

void Slabs::close() {
    for (VkQueryPool each : pools) device.vk.DestroyQueryPool(device.handle, each, nullptr);
    memories.clear();
}

Stamps::Stamps(Device& device, uint32_t valid_bits)
    : lender(device.slabs), vk(device.vk), valid_bits(valid_bits) {}

Stamps::~Stamps() {
    if (auto slabs = lender.lock()) slabs->give_back(chunks);
}

std::optional<uint32_t> Stamps::last() const {
    if (count == 0 || count == chunks.size() * Chunk::STAMPS) return std::nullopt;
    return count - 1;
}

bool Stamps::make_room(VkCommandBuffer commands) {
    if (count + 2 <= chunks.size() * Chunk::STAMPS) return true;
    auto chunk = lender.lock()->take();
    if (!chunk) return false;
    chunks.push_back(*chunk);
    vk.CmdResetQueryPool(commands, chunk->pool, chunk->first_query, Chunk::STAMPS);
    return true;
}

void Stamps::copy_groups(VkCommandBuffer commands, VkBuffer from, VkDeviceSize offset) {
    const Chunk& chunk = chunk_of(count);
    constexpr VkDeviceSize SIZE = sizeof(VkDispatchIndirectCommand);
    VkDeviceSize to = offsetof(Chunk::Results, groups) + count % Chunk::STAMPS * SIZE;
    VkBufferCopy region{offset, chunk.offset + to, SIZE};
    full_barrier(vk, commands);
    vk.CmdCopyBuffer(commands, from, chunk.buffer, 1, &region);
    full_barrier(vk, commands);
}

uint32_t Stamps::stamp(VkCommandBuffer commands) {
    const Chunk& chunk = chunk_of(count);
    // It is written once all earlier commands have finished.
    if (valid_bits)
        vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, chunk.pool,
                             chunk.first_query + count % Chunk::STAMPS);
    return count++;
}

void Stamps::publish(VkCommandBuffer commands) {
    if (published == count) return;
    constexpr auto TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT;
    constexpr auto WRITE = VK_ACCESS_TRANSFER_WRITE_BIT;
    barrier(vk, commands, valid_bits ? TRANSFER : VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, WRITE,
            TRANSFER, WRITE);
    while (published < count) {
        const Chunk& chunk = chunk_of(published);
        uint32_t first = published % Chunk::STAMPS;
        uint32_t slots = std::min(Chunk::STAMPS - first, count - published);
        VkDeviceSize to = chunk.offset + 8 * first;
        if (valid_bits)
            vk.CmdCopyQueryPoolResults(commands, chunk.pool, chunk.first_query + first, slots,
                                       chunk.buffer, to, 8,
                                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
        else
            vk.CmdFillBuffer(commands, chunk.buffer, to, 8 * slots, 0);
        published += slots;
    }
    barrier(vk, commands, TRANSFER, WRITE, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void Stamps::blank() {
    for (uint32_t slot = 0; slot < count; slot++) ticks(slot) = BLANK;
}

bool Stamps::finished() const {
    for (uint32_t slot = count; slot-- > 0;)
        if (ticks(slot) == BLANK) return false;
    std::atomic_thread_fence(std::memory_order_acquire);
    return true;
}

std::pair<uint64_t, uint64_t> Stamps::start_and_ticks(uint32_t slot) const {
    if (!valid_bits) return {0, NO_TIME};
    uint64_t start = ticks(slot), mask = ~0ull >> (64 - valid_bits);
    return {start, (ticks(slot + 1) - start) & mask};
}

const volatile uint32_t* Stamps::groups(uint32_t slot) const {
    return chunk_of(slot).results->groups[slot % Chunk::STAMPS];
}
