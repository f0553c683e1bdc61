// Asking the workbench for a shader to run in a pipeline's place. capturing/swapping.py answers.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "create_infos.h"
#include "pipelines.h"

namespace {

// The answer as 32-bit words. It is empty if the pipeline is to stay.
std::vector<uint32_t> ask(const std::string& question) {
    sockaddr_un address{AF_UNIX};
    const char* path = std::getenv("WORKBENCH_CAPTURE_SOCKET");
    std::strncpy(address.sun_path, path ? path : "", sizeof address.sun_path - 1);
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    std::string answer;
    if (connect(line, (sockaddr*)&address, sizeof address) == 0 &&
        send(line, question.data(), question.size(), MSG_NOSIGNAL) == ssize_t(question.size())) {
        char piece[4096];
        for (ssize_t count; (count = read(line, piece, sizeof piece)) != 0;) {
            if (count < 0 && errno != EINTR) break;
            answer.append(piece, std::max<ssize_t>(count, 0));
        }
    }
    close(line);
    std::vector<uint32_t> words(answer.size() / 4);
    std::memcpy(words.data(), answer.data(), 4 * words.size());
    if (words.empty() || words[0] != words.size()) words.clear();
    return words;
}

VkResult build(Device& device, Pipeline& made) {
    std::vector<VkSpecializationMapEntry> entries;
    Bytes values;
    for (auto& [id, value] : made.constants) {
        entries.push_back({id, uint32_t(values.size()), value.size()});
        values.insert(values.end(), value.begin(), value.end());
    }
    if (made.flags & VK_PIPELINE_CREATE_DISPATCH_BASE_BIT) {  // runtime/pipelines.py says why.
        entries.push_back({0x7fffffff, uint32_t(values.size()), 4});
        values.insert(values.end(), 4, 1);
    }
    VkSpecializationInfo constants{uint32_t(entries.size()), entries.data(), values.size(),
                                   values.data()};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required{
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
        made.subgroup_size};
    VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                  4 * made.module->code.size(), made.module->code.data()};
    VkShaderModule module;
    VkResult result = device.vk.CreateShaderModule(device.handle, &code, nullptr, &module);
    if (result != VK_SUCCESS) return result;
    if (made.asked_robustness) made.asked_robustness->pNext = nullptr;
    VkComputePipelineCreateInfo info{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
    void* chain = made.asked_robustness ? &*made.asked_robustness : nullptr;
    VkPipelineCreateFlags2CreateInfo wide{VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO,
                                          chain, made.flags};
    info.pNext = made.has_wide_flags ? &wide : chain;
    info.flags = made.has_wide_flags ? 0 : made.flags;
    info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  made.subgroup_size ? &required : nullptr,
                  made.stage_flags,
                  VK_SHADER_STAGE_COMPUTE_BIT,
                  module,
                  made.entry.c_str(),
                  entries.empty() ? nullptr : &constants};
    info.layout = made.layout;
    result = device.vk.CreateComputePipelines(device.handle, VK_NULL_HANDLE, 1, &info, nullptr,
                                              &made.handle);
    device.vk.DestroyShaderModule(device.handle, module, nullptr);
    return result;
}

}  // namespace

void swap(Device& device, Pipeline& pipeline, const Json& description) {
    std::vector<uint32_t> answer = ask(description.text() + "\n");
    if (answer.empty()) return;
    auto refuse = [&](const std::string& why) {
        device.journal.note("unswapped", Json()("id", pipeline.id)("why", why));
    };
    if (!pipeline.unknown_struct.empty())
        return refuse("it was made with " + pipeline.unknown_struct +
                      ", which the workbench cannot give to another pipeline");
    const uint32_t* next = answer.data() + 1;
    // Its length in bytes comes first, and it is padded to whole words.
    auto bytes = [&] {
        auto start = reinterpret_cast<const uint8_t*>(next + 1);
        Bytes value(start, start + *next);
        next += 1 + (*next + 3) / 4;
        return value;
    };
    auto made = std::make_shared<Pipeline>();
    for (uint32_t& each : pipeline.scale_up) each = *next++;
    for (uint32_t& each : pipeline.scale_down) each = *next++;
    made->subgroup_size = *next++;
    made->stage_flags = *next++;
    for (uint32_t count = *next++; count > 0; count--) {
        uint32_t id = *next++;
        made->constants[id] = bytes();
    }
    Bytes entry = bytes();
    made->entry.assign(entry.begin(), entry.end());
    made->module = std::make_shared<Module>();
    made->module->code.assign(next, std::as_const(answer).data() + answer.size());
    made->layout = pipeline.layout;
    made->push_bytes = pipeline.push_bytes;
    made->flags = pipeline.flags & ~FLAGS_OF_CREATION;
    made->has_wide_flags = pipeline.has_wide_flags;
    made->unknown_flag = pipeline.unknown_flag;
    made->asked_robustness = pipeline.asked_robustness;
    made->robustness = pipeline.robustness;
    made->replaces = pipeline.id;
    if (build(device, *made) == VK_SUCCESS)
        pipeline.substitute = made;
    else
        refuse("the driver refused it");
}
