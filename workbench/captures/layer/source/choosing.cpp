#include "choosing.h"

#include <algorithm>

#include "recording.h"

namespace {

// A launch may come again with other uniforms or data, so a few repeats are checked too.
constexpr uint32_t MOST_REPEATS = 8;
constexpr uint64_t MOST_TRIALS = 4096;

// All that tells one pipeline from another.
size_t identity_of(const Pipeline& pipeline, bool is_replaced) {
    std::string parts = pipeline.name + '\0' + pipeline.entry + '\0' + pipeline.unknown();
    parts += '\0' + pipeline.robustness.note().text();
    uint64_t numbers[] = {pipeline.subgroup_size, pipeline.ordinal, pipeline.stage_flags,
                          pipeline.is_unoptimized(), is_replaced};
    for (uint64_t each : numbers) parts += '\0' + std::to_string(each);
    for (auto& [id, value] : pipeline.constants)
        parts += '\0' + std::to_string(id) + ':' + std::string(value.begin(), value.end());
    if (const Module* module = pipeline.module.get())
        parts +=
            module->name + std::string((const char*)module->code.data(), 4 * module->code.size());
    return std::hash<std::string>()(parts);
}

size_t hash_of(const uint32_t* groups, const Row& row, std::string_view push) {
    std::string parts(push);
    for (auto each : {groups, row.base}) parts.append((const char*)each, 3 * sizeof *each);
    parts.append((const char*)&row.arrangement, sizeof row.arrangement);
    return std::hash<std::string>()(parts);
}

bool is_empty(const uint32_t* groups) { return std::count(groups, groups + 3, 0); }

}  // namespace

bool Tally::is_full() const {
    return launches.size() >= (is_substitute ? control()->most_launches : 1);
}

bool Tally::takes(size_t launch) {
    if (is_full()) return false;
    if (launches.insert(launch).second) return true;
    // Most of the room is left for new launches.
    bool has_room = control()->data_bytes < control()->max_total_bytes / 4;
    if (!has_room || repeats == MOST_REPEATS) return false;
    repeats++;
    return true;
}

Chooser::Choice Chooser::choose(const Launch& launch, const Row& row) {
    const Control& asked = *control();
    const uint64_t* listed = asked.chosen();
    if (std::binary_search(listed, listed + asked.chosen_count, row.index)) return yes;
    if (!asked.keeps_first && !launch.replaced) return no;
    Tally& tally = tally_of(launch);
    if (tally.is_full()) return no;
    if (launch.indirect) return has_room_for_trial(tally) ? on_trial : no;
    if (is_empty(launch.groups)) return no;
    return tally.takes(hash_of(launch.asked_groups, row, launch.push)) ? yes : no;
}

void Chooser::begin_trial(Execution& execution, const Launch& launch) {
    uint64_t nbytes = execution.snapshot->total_bytes();
    execution.trial = std::make_unique<Trial>(Trial{std::string(launch.push), nbytes});
    trial_bytes += nbytes;
    launch.pipeline->tally->trials++;
    launch.pipeline->tally->tried_bytes += nbytes;
}

void Chooser::end_trial(Execution& execution) {
    auto trial = std::move(execution.trial);
    if (!trial) return;
    trial_bytes -= trial->nbytes;
    const Row& row = execution.row;
    Tally& tally = *execution.pipeline->tally;
    if (!is_empty(row.groups) && tally.takes(hash_of(row.groups, row, trial->push))) return;
    control()->data_bytes -= trial->nbytes;
    execution.is_unwanted = true;
}

Tally& Chooser::tally_of(const Launch& launch) {
    Pipeline& pipeline = *launch.pipeline;
    if (!pipeline.tally) {
        bool is_replaced = launch.replaced != nullptr;
        pipeline.tally =
            &tallies[identity_of(is_replaced ? *launch.replaced : pipeline, is_replaced)];
        pipeline.tally->is_substitute = is_replaced;
    }
    return *pipeline.tally;
}

// Trials must not crowd out other copies, nor slow a pipeline that is always empty for ever.
bool Chooser::has_room_for_trial(const Tally& tally) const {
    if (tally.trials == 0) return true;
    uint64_t most_bytes = control()->max_total_bytes;
    return tally.trials < MOST_TRIALS && tally.tried_bytes / 4 < most_bytes &&
           trial_bytes < most_bytes / 8 &&
           device.readbacks < device.limits.maxMemoryAllocationCount / 4;
}
