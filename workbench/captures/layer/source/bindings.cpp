#include "bindings.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "recording.h"

namespace {

using Place = std::pair<uint32_t, uint32_t>;

class Arrangement {
  public:
    explicit Arrangement(const Launch& launch)
        : usage(usage_in(launch)), is_robust(launch.pipeline->robustness.guards_buffers()) {
        for (auto& [place, written] : usage.bindings)
            if (place.first < launch.sets.size() && launch.sets[place.first].set)
                add_binding(launch.sets[place.first], place, written);
        add_overlaps();
    }

    uint64_t hash() const {
        std::string_view bytes((const char*)facts.data(), facts.size() * sizeof facts[0]);
        return std::hash<std::string_view>()(bytes);
    }

  private:
    // What one descriptor covers of an allocation or of an image.
    struct Span {
        uint64_t object, start, end, descriptor;
        bool written;
    };

    const Usage& usage;
    bool is_robust;
    std::vector<Span> spans;
    std::vector<uint64_t> facts;

    void add_binding(const BoundSet& bound, Place place, bool written) {
        auto declared = bound.set->layout->bindings.find(place.second);
        if (declared == bound.set->layout->bindings.end()) return;
        const SetLayout::Binding& layout = declared->second;
        const auto& all = bound.set->descriptors;
        auto end = all.lower_bound({place.second + 1, 0});
        for (auto at = all.lower_bound({place.second, 0}); at != end; ++at) {
            const Descriptor& descriptor = at->second;
            bool stores = written && descriptor.can_store();
            VkDeviceSize shift = bound.shift_of(layout, at->first.second);
            add_buffer(descriptor, shift, usage.measures(place), stores);
            add_image(descriptor, stores);
        }
    }

    void add_buffer(const Descriptor& descriptor, VkDeviceSize shift, bool is_measured,
                    bool written) {
        auto buffer = descriptor.buffer.lock();
        auto memory = buffer ? buffer->memory.lock() : nullptr;
        if (!memory) return;
        auto [offset, size] = descriptor.range_in(*buffer, shift);
        // A program that binds the rest of a buffer states an offset, and the size only follows.
        bool is_rest = offset && offset + size == buffer->size;
        bool size_counts = is_measured || descriptor.texels || (is_robust && !is_rest);
        facts.push_back(size_counts ? size : 0);
        if (descriptor.texels) facts.push_back(descriptor.texels->info.format);
        uint64_t start = buffer->memory_offset + offset;
        spans.push_back({memory->id, start, start + size, spans.size(), written});
    }

    // An image's size always counts, since sampling and the edges depend on it.
    void add_image(const Descriptor& descriptor, bool written) {
        auto view = descriptor.view.lock();
        auto image = view ? view->image.lock() : nullptr;
        if (!image) return;
        const VkImageCreateInfo& info = image->info;
        const VkImageSubresourceRange& range = view->info.subresourceRange;
        for (uint32_t side : {info.extent.width, info.extent.height, info.extent.depth})
            facts.push_back(std::max(side >> range.baseMipLevel, 1u));
        uint32_t layers = std::min(range.layerCount, info.arrayLayers - range.baseArrayLayer);
        uint32_t levels = std::min(range.levelCount, info.mipLevels - range.baseMipLevel);
        facts.insert(facts.end(), {layers, levels, uint64_t(view->info.format)});
        uint64_t start = uint64_t(range.baseMipLevel) * info.arrayLayers + range.baseArrayLayer;
        uint64_t end = start + uint64_t(levels - 1) * info.arrayLayers + layers;
        spans.push_back({image->id, start, end, spans.size(), written});
    }

    // Two that begin at the same place, as in a dispatch in place, differ from two that only meet.
    void add_overlaps() {
        std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) {
            return std::tie(a.object, a.start) < std::tie(b.object, b.start);
        });
        std::vector<std::array<uint64_t, 3>> pairs;
        for (auto a = spans.begin(); a != spans.end(); ++a) {
            for (auto b = a + 1; b != spans.end() && b->object == a->object && b->start < a->end;
                 ++b) {
                auto [first, second] = std::minmax(a->descriptor, b->descriptor);
                if (a->written || b->written)
                    pairs.push_back({first, second, a->start == b->start});
            }
        }
        std::sort(pairs.begin(), pairs.end());
        for (auto& each : pairs) facts.insert(facts.end(), each.begin(), each.end());
    }
};

}  // namespace

const Usage& usage_in(const Launch& launch) {
    Pipeline& pipeline = *launch.pipeline;
    if (pipeline.usage) return *pipeline.usage;
    Usage& usage = pipeline.usage.emplace(usage_of(pipeline.module->code, pipeline.entry));
    if (!launch.replaced) return usage;
    Usage own = usage_of(launch.replaced->module->code, launch.replaced->entry);
    for (auto& [place, written] : own.bindings) usage.bindings[place] |= written;
    usage.measured.merge(own.measured);
    usage.measures_any |= own.measures_any;
    usage.follows_addresses |= own.follows_addresses;
    usage.reads_addresses_from_buffers |= own.reads_addresses_from_buffers;
    return usage;
}

uint64_t arrangement_of(const Launch& launch) { return Arrangement(launch).hash(); }
