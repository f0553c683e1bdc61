// Choosing the dispatches whose data is kept.
//
// Those are the listed ones, the first of each pipeline if that was asked for, and enough of a
// substitute's to check it. A dispatch without workgroups stands for no other. An indirect
// dispatch's counts are known only once it has run, so it is copied on trial, and judged then.
#pragma once

#include <set>

#include "objects.h"

struct Execution;
struct Launch;
struct Row;

// What has been kept of one pipeline, however often the program creates that.
struct Tally {
    bool is_substitute = false;
    // A hash of each distinct launch, with its push constants and its arrangement of bindings.
    std::set<size_t> launches;
    uint32_t repeats = 0;
    uint64_t trials = 0, tried_bytes = 0;

    bool is_full() const;
    // Whether to keep a dispatch of this launch. If so, it is counted.
    bool takes(size_t launch);
};

// A copy of an indirect dispatch that may turn out not to be wanted.
struct Trial {
    std::string push;
    uint64_t nbytes;
};

// Hold the device's mutex.
class Chooser {
  public:
    enum Choice { no, yes, on_trial };

    explicit Chooser(struct Device& device) : device(device) {}
    Choice choose(const Launch& launch, const Row& row);
    // Once the execution has its snapshot.
    void begin_trial(Execution& execution, const Launch& launch);
    // Decides whether the snapshot is wanted. The row has the counts by now, if the dispatch ran.
    void end_trial(Execution& execution);

  private:
    Device& device;
    std::map<size_t, Tally> tallies;
    // Of the trials that have not ended.
    uint64_t trial_bytes = 0;

    Tally& tally_of(const Launch& launch);
    bool has_room_for_trial(const Tally& tally) const;
};
