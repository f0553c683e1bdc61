// A queue, and the labels that are open on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Some programs begin the same label again and again, and never end it. It counts once.
class Labels {
  public:
    void begin(const std::string& text) {
        if (open.empty() || open.back().first != text) open.emplace_back(text, 0);
        open.back().second++;
    }
    void end() {
        if (!open.empty() && --open.back().second == 0) open.pop_back();
    }
    // Each of the innermost labels, behind a slash.
    std::string path() const {
        std::string joined;
        for (size_t i = open.size() > DEEPEST ? open.size() - DEEPEST : 0; i < open.size(); i++)
            joined += "/" + open[i].first;
        return joined;
    }

  private:
    static constexpr size_t DEEPEST = 16;
    std::vector<std::pair<std::string, uint64_t>> open;
};

struct Queue {
    uint32_t number;
    // The queue's own, and those of its command buffers, which may end in a later one.
    Labels labels, command_labels;
    // An inserted label. It lasts until the next label, or the end of the command buffer.
    std::string mark;

    std::string label() const {
        std::string path = labels.path() + command_labels.path() + (mark.empty() ? "" : "/" + mark);
        return path.empty() ? path : path.substr(1);
    }
};
