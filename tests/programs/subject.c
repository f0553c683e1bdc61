// A program to capture: subject SHADERS SCENE... Each scene uses one thing that real programs do,
// names its pipeline after itself, and prints the sum of its result.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "kit.h"

enum { N = 256, GROUPS = N / 64 };
static char** arguments;

// y = a * y + times * x, with x = 1, 2, ... and y = 1000, 1001, ...
typedef struct {
    Kernel kernel;
    Buffer x, y;
    VkDescriptorSet set;
} Axpy;

static Axpy axpy_from(Gpu* gpu, Recipe recipe) {
    recipe.file = recipe.file ?: "axpy";
    recipe.bindings = 2;
    recipe.types[0] = recipe.types[1] = recipe.types[0] ?: D(STORAGE_BUFFER);
    Axpy made = {kernel(gpu, recipe), floats(gpu, N, 1), floats(gpu, N, 1000)};
    name(gpu, VK_OBJECT_TYPE_BUFFER, made.y.handle, "the result");
    if (recipe.flags) return made;
    made.set = new_set(gpu, made.kernel);
    VkDescriptorBufferInfo x = whole(made.x), y = whole(made.y);
    set_one(gpu, made.set, 0, 0, recipe.types[0], &x);
    set_one(gpu, made.set, 1, 0, recipe.types[1], &y);
    return made;
}

static Axpy axpy(Gpu* gpu, const char* name) { return axpy_from(gpu, (Recipe){.name = name}); }

static void push(VkCommandBuffer commands, Axpy work, float a, uint32_t n) {
    vkCmdPushConstants(commands, work.kernel.layout, STAGE, 0, 4, &a);
    vkCmdPushConstants(commands, work.kernel.layout, STAGE, 4, 4, &n);
}

static void record(VkCommandBuffer commands, Axpy work, float a) {
    use(commands, work.kernel, work.set);
    push(commands, work, a, N);
    vkCmdDispatch(commands, GROUPS, 1, 1);
    barrier(commands);
}

static void run(Gpu* gpu, Axpy work, const char* what) {
    VkCommandBuffer commands = begin(gpu);
    record(commands, work, 2);
    finish(gpu, commands);
    print_sum(what, work.y);
}

static void plain(Gpu* gpu) { run(gpu, axpy(gpu, "plain"), "plain"); }
static void unnamed(Gpu* gpu) { run(gpu, axpy(gpu, NULL), "unnamed"); }
static void odd_name(Gpu* gpu) { run(gpu, axpy(gpu, "=<b>\"\\\n\xff$x$"), "odd_name"); }

static void variants(Gpu* gpu) {
    for (uint32_t times = 2; times < 4; times++)
        run(gpu, axpy_from(gpu, (Recipe){.name = "variant", .times = times}), "variants");
}

static void stage(Gpu* gpu) {
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        S(PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)};
    VkPhysicalDeviceProperties2 properties = {S(PHYSICAL_DEVICE_PROPERTIES_2), &sizes};
    vkGetPhysicalDeviceProperties2(physical, &properties);
    Recipe recipe = {"axpy_entry", "stage", "scale", .times = 5,
                     .subgroup_size = sizes.maxSubgroupSize};
    run(gpu, axpy_from(gpu, recipe), "stage");
}

static void windows(Gpu* gpu) {
    Axpy work = axpy(gpu, "windows");
    Buffer big = work.y = floats(gpu, 16 * N, 0);
    VkDescriptorBufferInfo x = {big.handle, 4 * N, 4 * N}, y = {big.handle, 32 * N, 8 * N};
    set_one(gpu, work.set, 0, 0, D(STORAGE_BUFFER), &x);
    set_one(gpu, work.set, 1, 0, D(STORAGE_BUFFER), &y);
    run(gpu, work, "windows");
}

static void dynamic(Gpu* gpu) {
    Axpy work = axpy_from(gpu, (Recipe){.name = "dynamic", .types = {D(STORAGE_BUFFER_DYNAMIC)}});
    Buffer big = floats(gpu, 16 * N, 0);
    VkDescriptorBufferInfo window = {big.handle, 4 * N, 4 * N};
    for (int i = 0; i < 2; i++) set_one(gpu, work.set, i, 0, D(STORAGE_BUFFER_DYNAMIC), &window);
    uint32_t offsets[] = {8 * N, 16 * N};
    VkCommandBuffer commands = begin(gpu);
    vkCmdBindDescriptorSets(commands, COMPUTE, work.kernel.layout, 0, 1, &work.set, 2, offsets);
    work.set = NULL;
    record(commands, work, 2);
    finish(gpu, commands);
    print_sum("dynamic", big);
}

// The shader reads through one binding what it wrote through the other.
static void overlap(Gpu* gpu) {
    Axpy work = axpy_from(gpu, (Recipe){"overlap", "overlap"});
    Buffer big = work.y = floats(gpu, 2 * N, 0);
    VkDescriptorBufferInfo x = whole(big), y = {big.handle, 256, 4 * N};
    set_one(gpu, work.set, 0, 0, D(STORAGE_BUFFER), &x);
    set_one(gpu, work.set, 1, 0, D(STORAGE_BUFFER), &y);
    run(gpu, work, "overlap");
}

static void aliased(Gpu* gpu) {
    Axpy work = axpy_from(gpu, (Recipe){"overlap", "aliased"});
    Buffer big = work.y = floats(gpu, 2 * N, 0), part = unbound_buffer(gpu, 4 * N);
    OK(vkBindBufferMemory(gpu->device, part.handle, big.memory, 256));
    VkDescriptorBufferInfo x = whole(big), y = whole(part);
    set_one(gpu, work.set, 0, 0, D(STORAGE_BUFFER), &x);
    set_one(gpu, work.set, 1, 0, D(STORAGE_BUFFER), &y);
    run(gpu, work, "aliased");
}

static void copied(Gpu* gpu) {
    Axpy work = axpy(gpu, "copied"), other = axpy(gpu, NULL);
    ((float*)other.x.data)[0] = 77;
    VkCopyDescriptorSet copy = {S(COPY_DESCRIPTOR_SET), NULL, other.set, 0, 0, work.set, 0, 0, 2};
    vkUpdateDescriptorSets(gpu->device, 0, NULL, 1, &copy);
    work.y = other.y;
    run(gpu, work, "copied");
}

static VkDescriptorUpdateTemplate template_for(Gpu* gpu, Kernel kernel,
                                               VkDescriptorUpdateTemplateType type) {
    // One entry runs on into the second binding.
    VkDescriptorUpdateTemplateEntry entry = {
        0, 0, 2, D(STORAGE_BUFFER), 0, sizeof(VkDescriptorBufferInfo)};
    VkDescriptorUpdateTemplateCreateInfo info = {S(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO),
                                                 NULL,
                                                 0,
                                                 1,
                                                 &entry,
                                                 type,
                                                 kernel.set_layout,
                                                 COMPUTE,
                                                 kernel.layout};
    VkDescriptorUpdateTemplate made;
    OK(vkCreateDescriptorUpdateTemplate(gpu->device, &info, NULL, &made));
    return made;
}

static void templated(Gpu* gpu) {
    Axpy work = axpy(gpu, "templated");
    VkDescriptorBufferInfo both[] = {whole(floats(gpu, N, 7)), whole(work.y)};
    vkUpdateDescriptorSetWithTemplate(gpu->device, work.set, template_for(gpu, work.kernel, 0),
                                      both);
    run(gpu, work, "templated");
}

static void pushed(Gpu* gpu) {
    Recipe recipe = {.name = "pushed",
                     .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT};
    Axpy work = axpy_from(gpu, recipe);
    recipe.name = "pushed_template";
    Axpy other = axpy_from(gpu, recipe);
    VkDescriptorBufferInfo both[] = {whole(work.x), whole(work.y)};
    VkCommandBuffer commands = begin(gpu);
    for (int i = 0; i < 2; i++) {
        VkWriteDescriptorSet write = {
            S(WRITE_DESCRIPTOR_SET), .dstBinding = i, 0, 1, D(STORAGE_BUFFER), NULL, both + i};
        EXT(vkCmdPushDescriptorSetKHR)(commands, COMPUTE, work.kernel.layout, 0, 1, &write);
    }
    record(commands, work, 2);
    both[0] = whole(work.y), both[1] = whole(other.y);
    EXT(vkCmdPushDescriptorSetWithTemplateKHR)(commands, template_for(gpu, other.kernel, 1),
                                               other.kernel.layout, 0, both);
    memset(both, 0, sizeof both);
    record(commands, other, 3);
    finish(gpu, commands);
    print_sum("pushed", other.y);
}

// One recording is submitted five times, the last three without a wait between them.
static void reused(Gpu* gpu) {
    Axpy work = axpy(gpu, "reused");
    VkCommandBuffer commands = begin_as(gpu, 0, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    record(commands, work, 1);
    end(commands);
    for (int i = 0; i < 5; i++) {
        submit(gpu->queue, commands);
        if (i < 2 || i == 4) OK(vkQueueWaitIdle(gpu->queue));
    }
    print_sum("reused", work.y);
}

// What is recorded and then reset never runs.
static void reset(Gpu* gpu) {
    Axpy work = axpy(gpu, "reset"), never = axpy(gpu, "never");
    VkCommandBuffer commands = begin(gpu);
    VkCommandBufferBeginInfo again = {S(COMMAND_BUFFER_BEGIN_INFO)};
    for (int round = 0; round < 3; round++) {
        record(commands, never, 2);
        end(commands);
        if (round == 0) OK(vkResetCommandBuffer(commands, 0));
        if (round == 1) OK(vkResetCommandPool(gpu->device, gpu->commands, 0));
        OK(vkBeginCommandBuffer(commands, &again));
        record(commands, work, round + 1);
        finish(gpu, commands);
        OK(vkBeginCommandBuffer(commands, &again));
    }
    print_sum("reset", work.y);
}

static void secondary(Gpu* gpu) {
    Axpy work = axpy(gpu, "secondary");
    VkCommandBuffer inner = begin_as(gpu, 1, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    record(inner, work, 2);
    end(inner);
    VkCommandBuffer commands = begin(gpu), twice[] = {inner, inner};
    vkCmdExecuteCommands(commands, 2, twice);
    record(commands, work, 0.5);
    finish(gpu, commands);
    print_sum("secondary", work.y);
}

static void submit2(Gpu* gpu) {
    Axpy work = axpy(gpu, "submit2");
    VkCommandBufferSubmitInfo one = {S(COMMAND_BUFFER_SUBMIT_INFO), NULL, begin(gpu)};
    record(one.commandBuffer, work, 2);
    end(one.commandBuffer);
    VkSubmitInfo2 info = {S(SUBMIT_INFO_2), .commandBufferInfoCount = 1, &one};
    VkFenceCreateInfo unsignalled = {S(FENCE_CREATE_INFO)};
    VkFence fence;
    OK(vkCreateFence(gpu->device, &unsignalled, NULL, &fence));
    OK(vkQueueSubmit2(gpu->queue, 1, &info, fence));
    OK(vkWaitForFences(gpu->device, 1, &fence, 1, UINT64_MAX));
    print_sum("submit2", work.y);
}

// Another dispatch writes the counts: 3, 1, 1.
static void indirect(Gpu* gpu) {
    Axpy work = axpy(gpu, "indirect"), counter = axpy_from(gpu, (Recipe){"counts", "counts"});
    VkCommandBuffer commands = begin(gpu);
    record(commands, counter, 0);
    use(commands, work.kernel, work.set);
    push(commands, work, 2, N);
    vkCmdDispatchIndirect(commands, counter.y.handle, 16);
    finish(gpu, commands);
    print_sum("indirect", work.y);
}

static void based(Gpu* gpu) {
    Axpy work = axpy(gpu, "based");
    VkCommandBuffer commands = begin(gpu);
    use(commands, work.kernel, work.set);
    push(commands, work, 2, N);
    vkCmdDispatchBase(commands, 2, 0, 0, 1, 1, 1);
    finish(gpu, commands);
    print_sum("based", work.y);
}

static void labelled(Gpu* gpu) {
    Axpy work = axpy(gpu, "labelled");
    VkDebugUtilsLabelEXT label = {S(DEBUG_UTILS_LABEL_EXT), NULL, "model"};
    EXT(vkQueueBeginDebugUtilsLabelEXT)(gpu->queue, &label);
    VkCommandBuffer commands = begin(gpu);
    label.pLabelName = "layer 0";
    EXT(vkCmdBeginDebugUtilsLabelEXT)(commands, &label);
    record(commands, work, 1);
    EXT(vkCmdEndDebugUtilsLabelEXT)(commands);
    record(commands, work, 1);
    finish(gpu, commands);
    EXT(vkQueueEndDebugUtilsLabelEXT)(gpu->queue);
    print_sum("labelled", work.y);
}

static VkSampler mirroring_sampler(Gpu* gpu) {
    VkSamplerCreateInfo info = {S(SAMPLER_CREATE_INFO),
                                .magFilter = VK_FILTER_LINEAR,
                                VK_FILTER_LINEAR,
                                .addressModeU = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
                                VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
                                .maxLod = 4,
                                VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE};
    VkSampler made;
    OK(vkCreateSampler(gpu->device, &info, NULL, &made));
    return made;
}

static VkBufferView texels(Gpu* gpu, Buffer buffer, VkFormat format, VkDeviceSize offset) {
    VkBufferViewCreateInfo info = {
        S(BUFFER_VIEW_CREATE_INFO), NULL, 0, buffer.handle, format, offset, VK_WHOLE_SIZE};
    VkBufferView view;
    OK(vkCreateBufferView(gpu->device, &info, NULL, &view));
    return view;
}

// Records a dispatch that reads `source` in every way, and gives the texel buffer that it writes.
static Buffer sample(Gpu* gpu, VkCommandBuffer commands, const char* name, Image source) {
    Recipe recipe = {"sample",
                     name,
                     NULL,
                     6,
                     {D(COMBINED_IMAGE_SAMPLER), D(SAMPLED_IMAGE), D(SAMPLER), D(STORAGE_IMAGE),
                      D(UNIFORM_TEXEL_BUFFER), D(STORAGE_TEXEL_BUFFER)}};
    Kernel made = kernel(gpu, recipe);
    VkDescriptorSet set = new_set(gpu, made);
    Image target = image(gpu, VK_FORMAT_R16G16B16A16_SFLOAT, 1, VK_IMAGE_USAGE_STORAGE_BIT);
    Buffer result = floats(gpu, 128, 0);
    VkDescriptorImageInfo read = {mirroring_sampler(gpu), source.view,
                                  VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    VkDescriptorImageInfo written = {NULL, target.view, VK_IMAGE_LAYOUT_GENERAL};
    VkBufferView views[] = {texels(gpu, floats(gpu, 512, 0), VK_FORMAT_R32G32_SFLOAT, 256),
                            texels(gpu, result, VK_FORMAT_R32_SFLOAT, 0)};
    const void* given[] = {&read, &read, &read, &written, views, views + 1};
    for (int i = 0; i < 6; i++) set_one(gpu, set, i, 0, recipe.types[i], given[i]);
    change_layout(commands, target, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    use(commands, made, set);
    vkCmdDispatch(commands, 2, 1, 1);
    return result;
}

// It paints two levels of an image, each through a view of its own, and then samples both.
static void images(Gpu* gpu) {
    VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    Image source = image(gpu, format, 2, VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT);
    Kernel paint = kernel(gpu, (Recipe){"paint", "paint", NULL, 1, {D(STORAGE_IMAGE)}});
    VkCommandBuffer commands = begin(gpu);
    change_layout(commands, source, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    for (int level = 1; level >= 0; level--) {
        VkDescriptorSet set = new_set(gpu, paint);
        VkDescriptorImageInfo info = {NULL, view_of(gpu, source.handle, format, level, 1),
                                      VK_IMAGE_LAYOUT_GENERAL};
        set_one(gpu, set, 0, 0, D(STORAGE_IMAGE), &info);
        use(commands, paint, set);
        vkCmdDispatch(commands, 2 - level, 1, 1);
    }
    change_layout(commands, source, VK_IMAGE_LAYOUT_GENERAL,
                  VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    Buffer result = sample(gpu, commands, "images", source);
    finish(gpu, commands);
    print_sum("images", result);
}

static VkPipeline triangle(Gpu* gpu, VkFormat format) {
    VkPipelineShaderStageCreateInfo stages[] = {
        {S(PIPELINE_SHADER_STAGE_CREATE_INFO), NULL, 0, VK_SHADER_STAGE_VERTEX_BIT,
         module(gpu, "corner"), "main"},
        {S(PIPELINE_SHADER_STAGE_CREATE_INFO), NULL, 0, VK_SHADER_STAGE_FRAGMENT_BIT,
         module(gpu, "shade"), "main"}};
    VkPipelineLayoutCreateInfo empty = {S(PIPELINE_LAYOUT_CREATE_INFO)};
    VkGraphicsPipelineCreateInfo info = {
        S(GRAPHICS_PIPELINE_CREATE_INFO),
        &(VkPipelineRenderingCreateInfo){S(PIPELINE_RENDERING_CREATE_INFO), NULL, 0, 1, &format},
        0,
        2,
        stages,
        &(VkPipelineVertexInputStateCreateInfo){S(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        &(VkPipelineInputAssemblyStateCreateInfo){S(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                  NULL, 0, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        NULL,
        &(VkPipelineViewportStateCreateInfo){S(PIPELINE_VIEWPORT_STATE_CREATE_INFO), NULL, 0, 1,
                                             &(VkViewport){0, 0, 16, 8, 0, 1}, 1,
                                             &(VkRect2D){{0}, {16, 8}}},
        &(VkPipelineRasterizationStateCreateInfo){S(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                  .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){S(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), NULL, 0,
                                                1},
        NULL,
        &(VkPipelineColorBlendStateCreateInfo){
            S(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
            &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15}}};
    OK(vkCreatePipelineLayout(gpu->device, &empty, NULL, &info.layout));
    VkPipeline made;
    OK(vkCreateGraphicsPipelines(gpu->device, NULL, 1, &info, NULL, &made));
    return made;
}

// It draws, and samples the picture in the same command buffer.
static void draw_and_sample(Gpu* gpu, const char* name, VkFormat format) {
    Image picture =
        image(gpu, format, 1, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_SAMPLED_BIT);
    VkImageLayout attached = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    VkRenderingAttachmentInfo colour = {S(RENDERING_ATTACHMENT_INFO), NULL, picture.view, attached,
                                        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    VkRenderingInfo pass = {S(RENDERING_INFO), NULL, 0, {{0}, {16, 8}}, 1, 0, 1, &colour};
    VkCommandBuffer commands = begin(gpu);
    change_layout(commands, picture, VK_IMAGE_LAYOUT_UNDEFINED, attached);
    vkCmdBeginRendering(commands, &pass);
    memset(&colour, 0, sizeof colour);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, triangle(gpu, format));
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRendering(commands);
    change_layout(commands, picture, attached, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    Buffer result = sample(gpu, commands, name, picture);
    finish(gpu, commands);
    print_sum(name, result);
}

static void graphics(Gpu* gpu) { draw_and_sample(gpu, "graphics", VK_FORMAT_R8G8B8A8_UNORM); }
static void srgb(Gpu* gpu) { draw_and_sample(gpu, "srgb", VK_FORMAT_R8G8B8A8_SRGB); }

// A pushed address leads to a table, and that into the middle of two more buffers.
static void addresses(Gpu* gpu) {
    Kernel chase = kernel(gpu, (Recipe){"chase", "addresses"});
    Buffer table = floats(gpu, 4, 0), x = floats(gpu, 2 * N, 1), y = floats(gpu, 2 * N, 1000);
    name(gpu, VK_OBJECT_TYPE_BUFFER, y.handle, "far result");
    address_of(gpu, floats(gpu, N, 5));
    VkDeviceAddress targets[] = {address_of(gpu, x) + 64, address_of(gpu, y) + 128},
                    start = address_of(gpu, table);
    memcpy(table.data, targets, sizeof targets);
    VkCommandBuffer commands = begin(gpu);
    use(commands, chase, NULL);
    vkCmdPushConstants(commands, chase.layout, STAGE, 0, 8, &start);
    vkCmdDispatch(commands, GROUPS, 1, 1);
    finish(gpu, commands);
    print_sum("addresses", y);
}

// Its addresses are numbers: one of 64 bits in a uniform buffer, and one pushed in two halves.
static void numbers(Gpu* gpu) {
    Kernel cast = kernel(gpu, (Recipe){"cast", "numbers", NULL, 1, {D(UNIFORM_BUFFER)}});
    Buffer block = floats(gpu, 4, 0), y = floats(gpu, N, 1000);
    VkDeviceAddress x = address_of(gpu, floats(gpu, N, 1)), target = address_of(gpu, y);
    memcpy(block.data, &x, 8);
    VkDescriptorSet set = new_set(gpu, cast);
    VkDescriptorBufferInfo info = whole(block);
    set_one(gpu, set, 0, 0, D(UNIFORM_BUFFER), &info);
    VkCommandBuffer commands = begin(gpu);
    use(commands, cast, set);
    vkCmdPushConstants(commands, cast.layout, STAGE, 0, 8, &target);
    vkCmdDispatch(commands, GROUPS, 1, 1);
    finish(gpu, commands);
    print_sum("numbers", y);
}

// An inline block picks the one element of an array that is bound. The output has mixed types.
static void arrays(Gpu* gpu) {
    Recipe recipe = {"pick",
                     "arrays",
                     NULL,
                     3,
                     {D(INLINE_UNIFORM_BLOCK), D(STORAGE_BUFFER), D(STORAGE_BUFFER)},
                     {16, 3},
                     .binding_flags = {0, VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT}};
    Kernel pick = kernel(gpu, recipe);
    VkDescriptorSet set = new_set(gpu, pick);
    uint32_t chosen[4] = {2};
    VkWriteDescriptorSetInlineUniformBlock block = {S(WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK),
                                                    NULL, 16, chosen};
    VkWriteDescriptorSet write = {S(WRITE_DESCRIPTOR_SET), &block, set, 0, 0, 16, recipe.types[0]};
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
    Buffer result = floats(gpu, 4 + 8 * N, 0);
    VkDescriptorBufferInfo x = whole(floats(gpu, N, 1)), y = whole(result);
    set_one(gpu, set, 1, 2, D(STORAGE_BUFFER), &x);
    set_one(gpu, set, 2, 0, D(STORAGE_BUFFER), &y);
    VkCommandBuffer commands = begin(gpu);
    use(commands, pick, set);
    vkCmdDispatch(commands, GROUPS, 1, 1);
    finish(gpu, commands);
    print_sum("arrays", result);
}

// Each workgroup sums one row, whatever its size.
static void rows(Gpu* gpu) { run(gpu, axpy_from(gpu, (Recipe){"rows", "rows"}), "rows"); }

typedef struct {
    Gpu gpu;
    Axpy work;
} Worker;

static void* work_on(void* given) {
    static pthread_mutex_t queues = PTHREAD_MUTEX_INITIALIZER;
    Worker* worker = given;
    for (int i = 0; i < 25; i++) {
        VkCommandBuffer commands = begin(&worker->gpu);
        record(commands, worker->work, 1);
        pthread_mutex_lock(&queues);
        finish(&worker->gpu, commands);
        pthread_mutex_unlock(&queues);
    }
    return NULL;
}

// Four threads, on two devices, and on two queues of each where there are two.
static void threads(Gpu* gpu) {
    Gpu devices[] = {*gpu, open_gpu()};
    Worker workers[4];
    pthread_t running[4];
    for (int i = 0; i < 4; i++) {
        char name[] = {'t', 'h', 'r', 'e', 'a', 'd', '0' + i, 0};
        workers[i].gpu = with_own_pools(devices[i / 2]);
        if (i % 2) workers[i].gpu.queue = workers[i].gpu.second_queue;
        workers[i].work = axpy(&workers[i].gpu, name);
    }
    for (int i = 0; i < 4; i++) pthread_create(running + i, NULL, work_on, workers + i);
    for (int i = 0; i < 4; i++)
        pthread_join(running[i], NULL), print_sum("threads", workers[i].work.y);
}

static void born(Gpu* gpu) { run(gpu, axpy(gpu, "child"), "child"); }

static void child(Gpu* gpu) {
    if (fork() == 0) execl(arguments[0], arguments[0], shader_folder, "born", NULL), _exit(9);
    wait(NULL);
}

// It times BATCHES of DISPATCHES by its own timestamps and by the clock, and prints both in µs.
static void timed(Gpu* gpu) {
    uint32_t n = setting("ELEMENTS", 1 << 14), dispatches = setting("DISPATCHES", 8);
    Axpy work = axpy_from(gpu, (Recipe){"spin", "spin", .times = setting("ROUNDS", 200)});
    VkDescriptorBufferInfo y =
        whole(buffer_in(gpu, setting("WINDOW", 4 * n), VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
    set_one(gpu, work.set, 1, 0, D(STORAGE_BUFFER), &y);
    VkQueryPoolCreateInfo info = {S(QUERY_POOL_CREATE_INFO), NULL, 0, VK_QUERY_TYPE_TIMESTAMP, 2};
    VkQueryPool pool;
    OK(vkCreateQueryPool(gpu->device, &info, NULL, &pool));
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    for (uint32_t batch = setting("BATCHES", 1); batch > 0; batch--) {
        struct timespec from, to;
        clock_gettime(CLOCK_MONOTONIC, &from);
        VkCommandBuffer commands = begin(gpu);
        vkCmdResetQueryPool(commands, pool, 0, 2);
        use(commands, work.kernel, work.set);
        push(commands, work, 0.5, n);
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, 0);
        VkMemoryBarrier written = {S(MEMORY_BARRIER), NULL, VK_ACCESS_SHADER_WRITE_BIT,
                                   VK_ACCESS_SHADER_WRITE_BIT};
        VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
        for (uint32_t i = 0; i < dispatches; i++) {
            vkCmdPipelineBarrier(commands, compute, compute, 0, 1, &written, 0, NULL, 0, NULL);
            vkCmdDispatch(commands, n / 64, 1, 1);
        }
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, 1);
        finish(gpu, commands);
        uint64_t ticks[2];
        OK(vkGetQueryPoolResults(gpu->device, pool, 0, 2, 16, ticks, 8, VK_QUERY_RESULT_64_BIT));
        vkFreeCommandBuffers(gpu->device, gpu->commands, 1, &commands);
        clock_gettime(CLOCK_MONOTONIC, &to);
        printf("timed %.1f %.1f\n",
               (ticks[1] - ticks[0]) * (double)properties.limits.timestampPeriod / 1e3,
               (to.tv_sec - from.tv_sec) * 1e6 + (to.tv_nsec - from.tv_nsec) / 1e3);
    }
}

// Between its dispatches lie a barrier, a large fill, a barrier, a change of layout, and barriers.
static void gaps(Gpu* gpu) {
    Axpy work = axpy(gpu, "gaps");
    run(gpu, work, "gaps");
    VkBufferCreateInfo info = {S(BUFFER_CREATE_INFO), .size = 256 << 20,
                               VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer large;
    OK(vkCreateBuffer(gpu->device, &info, NULL, &large));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, large, &needs);
    OK(vkBindBufferMemory(gpu->device, large, allocate(gpu, needs, 0), 0));
    Image picture = image(gpu, VK_FORMAT_R32_SFLOAT, 1, VK_IMAGE_USAGE_STORAGE_BIT);
    VkCommandBuffer commands = begin(gpu);
    for (int i = 1; i <= 300; i++) {
        if (i == 3) vkCmdFillBuffer(commands, large, 0, VK_WHOLE_SIZE, 1);
        if (i == 5)
            change_layout(commands, picture, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        record(commands, work, 1);
    }
    finish(gpu, commands);
}

// For a CPU driver alone: a dispatch that takes hours.
static void endless(Gpu* gpu) {
    Axpy work = axpy_from(gpu, (Recipe){"spin", "endless", .times = 60000});
    VkCommandBuffer commands = begin(gpu);
    use(commands, work.kernel, work.set);
    push(commands, work, 0.5, N);
    vkCmdDispatch(commands, GROUPS, 60000, 60000);
    puts("endless"), fflush(stdout);
    finish(gpu, commands);
}

// It submits, and never waits in Vulkan.
static void unwaited(Gpu* gpu) {
    VkCommandBuffer commands = begin(gpu);
    record(commands, axpy(gpu, "unwaited"), 2);
    end(commands);
    submit(gpu->queue, commands);
}

static void* churn(void* gpu) {
    for (;;) {
        Buffer buffers[64];
        for (int i = 0; i < 64; i++) address_of(gpu, buffers[i] = buffer_in(gpu, 256, 0));
        for (int i = 0; i < 64; i++) usleep(20), destroy(gpu, buffers[i]);
    }
}

// Another thread makes and frees buffers that have addresses, for the rest of the program.
static void churning(Gpu* gpu) {
    pthread_t thread;
    pthread_create(&thread, NULL, churn, gpu);
}

// Its second count of groups is odd.
static void uneven(Gpu* gpu) {
    Axpy work = axpy(gpu, "uneven");
    VkCommandBuffer commands = begin(gpu);
    use(commands, work.kernel, work.set);
    push(commands, work, 2, N);
    vkCmdDispatch(commands, 2, 1, 1);
    barrier(commands);
    vkCmdDispatch(commands, setting("UNEVEN", 3), 1, 1);
    finish(gpu, commands);
    print_sum("uneven", work.y);
}

// LAUNCHES sets of push constants, in which a is 1, 2 and so on. Each is dispatched twice.
static void launches(Gpu* gpu) {
    Axpy work = axpy(gpu, "launches");
    for (uint32_t a = 1; a <= setting("LAUNCHES", 3); a++) {
        for (int again = 0; again < 2; again++) {
            for (int i = 0; i < N; i++) ((float*)work.y.data)[i] = 1000 * again + i;
            VkCommandBuffer commands = begin(gpu);
            record(commands, work, a);
            finish(gpu, commands);
        }
    }
    print_sum("launches", work.y);
}

// DISPATCHES of one launch, each on other windows of one buffer. x has N floats, and so has y. With
// GROWING each y has one more than the one before, and with REST both run to the buffer's end. In
// the last dispatch, y has LAST_FLOATS, and begins LAST_GAP bytes after x.
static void rebound(Gpu* gpu) {
    uint32_t count = setting("DISPATCHES", 12);
    Axpy work = axpy(gpu, "rebound");
    Buffer big = floats(gpu, 4 * N * (count + 1), 1);
    for (uint32_t i = 0; i < count; i++) {
        VkDescriptorBufferInfo x = {big.handle, 16 * N * (i + 1), 4 * N}, y = x;
        y.offset += i + 1 < count ? 4 * N : setting("LAST_GAP", 4 * N);
        y.range = 4 * (i + 1 < count ? N + i * setting("GROWING", 0) : setting("LAST_FLOATS", N));
        if (setting("REST", 0)) x.range = y.range = VK_WHOLE_SIZE;
        set_one(gpu, work.set, 0, 0, D(STORAGE_BUFFER), &x);
        set_one(gpu, work.set, 1, 0, D(STORAGE_BUFFER), &y);
        VkCommandBuffer commands = begin(gpu);
        use(commands, work.kernel, work.set);
        push(commands, work, 2, setting("ELEMENTS", N));
        vkCmdDispatch(commands, setting("WORKGROUPS", GROUPS), 1, 1);
        finish(gpu, commands);
    }
    print_sum("rebound", big);
}

// An empty dispatch, and then indirect ones of 0, 0, 2, 2 and 4 workgroups.
static void sometimes(Gpu* gpu) {
    Axpy work = axpy(gpu, "sometimes");
    uint32_t counts[][3] = {{0, 1, 1}, {4, 0, 1}, {2, 1, 1}, {2, 1, 1}, {4, 1, 1}};
    Buffer table = floats(gpu, sizeof counts / 4, 0);
    memcpy(table.data, counts, sizeof counts);
    VkCommandBuffer commands = begin(gpu);
    use(commands, work.kernel, work.set);
    push(commands, work, 2, N);
    vkCmdDispatch(commands, 0, 1, 1);
    for (size_t i = 0; i < COUNT(counts); i++) {
        barrier(commands);
        vkCmdDispatchIndirect(commands, table.handle, i * sizeof *counts);
    }
    finish(gpu, commands);
    print_sum("sometimes", work.y);
}

// The same code with no flag, with full subgroups, with those of a varying size, and unoptimised.
static void flagged(Gpu* gpu) {
    Recipe recipes[] = {
        {},
        {.stage_flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT},
        {.stage_flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT |
                        VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT},
        {.pipeline_flags = VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT}};
    for (size_t i = 0; i < COUNT(recipes); i++) {
        recipes[i].name = "flagged";
        run(gpu, axpy_from(gpu, recipes[i]), "flagged");
    }
}

// For lavapipe alone, which lacks what these two ask for, and overlooks it.
static void wide(Gpu* first) {
    VkPhysicalDeviceMaintenance5Features features = {S(PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES),
                                                     NULL, 1};
    Gpu gpu = open_gpu_with("VK_KHR_maintenance5", &features);
    VkPipelineCreateFlags2CreateInfo flags = {S(PIPELINE_CREATE_FLAGS_2_CREATE_INFO), NULL,
                                              VK_PIPELINE_CREATE_2_64_BIT_INDEXING_BIT_EXT};
    run(&gpu, axpy_from(&gpu, (Recipe){.name = "wide", .pipeline_chain = &flags}), "wide");
}

static void controlled(Gpu* gpu) {
    VkPipelineCompilerControlCreateInfoAMD control = {S(PIPELINE_COMPILER_CONTROL_CREATE_INFO_AMD)};
    run(gpu, axpy_from(gpu, (Recipe){.name = "controlled", .pipeline_chain = &control}),
        "controlled");
}

// It fills a 3D image of four slices, as far as a view with this chain shows it.
static void fill_volume(Gpu* gpu, const char* name, VkImageCreateFlags flags, VkImageTiling tiling,
                        const void* view_chain) {
    VkFormat format = VK_FORMAT_R32G32B32A32_SFLOAT;
    VkImageCreateInfo info = {S(IMAGE_CREATE_INFO),
                              NULL,
                              flags,
                              VK_IMAGE_TYPE_3D,
                              format,
                              {4, 4, 4},
                              1,
                              1,
                              1,
                              tiling,
                              VK_IMAGE_USAGE_STORAGE_BIT};
    Image volume = {bound_image(gpu, &info)};
    VkImageViewCreateInfo view = {
        S(IMAGE_VIEW_CREATE_INFO), view_chain, 0,   volume.handle,
        VK_IMAGE_VIEW_TYPE_3D,     format,     {0}, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    OK(vkCreateImageView(gpu->device, &view, NULL, &volume.view));
    Kernel fill = kernel(gpu, (Recipe){"volume", name, NULL, 1, {D(STORAGE_IMAGE)}});
    VkDescriptorSet set = new_set(gpu, fill);
    VkDescriptorImageInfo written = {NULL, volume.view, VK_IMAGE_LAYOUT_GENERAL};
    set_one(gpu, set, 0, 0, D(STORAGE_IMAGE), &written);
    VkCommandBuffer commands = begin(gpu);
    change_layout(commands, volume, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    use(commands, fill, set);
    vkCmdDispatch(commands, 1, 1, 1);
    finish(gpu, commands);
}

// For lavapipe alone, since other drivers may lack linear or sliced 3D images.
static void volumes(Gpu* first) {
    VkPhysicalDeviceImageSlicedViewOf3DFeaturesEXT features = {
        S(PHYSICAL_DEVICE_IMAGE_SLICED_VIEW_OF_3D_FEATURES_EXT), NULL, 1};
    Gpu gpu = open_gpu_with("VK_EXT_image_sliced_view_of_3d", &features);
    VkImageViewSlicedCreateInfoEXT slices = {S(IMAGE_VIEW_SLICED_CREATE_INFO_EXT), NULL, 1, 2};
    fill_volume(&gpu, "optimal", 0, VK_IMAGE_TILING_OPTIMAL, NULL);
    fill_volume(&gpu, "linear", 0, VK_IMAGE_TILING_LINEAR, NULL);
    fill_volume(&gpu, "sliced", 0, VK_IMAGE_TILING_OPTIMAL, &slices);
    fill_volume(&gpu, "alias", VK_IMAGE_CREATE_ALIAS_BIT, VK_IMAGE_TILING_OPTIMAL, NULL);
}

// Invocations append to y in whatever order they run. y[0] counts them.
static void appending(Gpu* gpu) {
    Axpy work = axpy_from(gpu, (Recipe){"append", "appending"});
    memset(work.y.data, 0, work.y.size);
    run(gpu, work, "appending");
}

// It opens a device of its own, and destroys everything again.
static void tidy(Gpu* first) {
    Gpu gpu = open_gpu();
    Axpy work = axpy(&gpu, "tidy");
    run(&gpu, work, "tidy");
    destroy(&gpu, work.x);
    destroy(&gpu, work.y);
    vkDestroyPipeline(gpu.device, work.kernel.pipeline, NULL);
    vkDestroyPipelineLayout(gpu.device, work.kernel.layout, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, work.kernel.set_layout, NULL);
    vkDestroyDescriptorPool(gpu.device, gpu.descriptors, NULL);
    vkDestroyCommandPool(gpu.device, gpu.commands, NULL);
    vkDestroyDevice(gpu.device, NULL);
}

// A signal's handler calls exit(), most likely in the middle of a call to Vulkan.
static void alarmed(Gpu* gpu) {
    VkFenceCreateInfo info = {S(FENCE_CREATE_INFO), NULL, VK_FENCE_CREATE_SIGNALED_BIT};
    VkFence fence;
    OK(vkCreateFence(gpu->device, &info, NULL, &fence));
    signal(SIGALRM, exit);
    ualarm(20000, 0);
    for (;;) vkGetFenceStatus(gpu->device, fence);
}

static void reach_with(Gpu* gpu, const void* chain) {
    Recipe recipe = {"reach",
                     "reach",
                     NULL,
                     6,
                     {D(STORAGE_BUFFER), D(STORAGE_BUFFER), D(STORAGE_BUFFER),
                      D(UNIFORM_TEXEL_BUFFER), D(STORAGE_TEXEL_BUFFER), D(STORAGE_IMAGE)},
                     .pipeline_chain = chain};
    Kernel made = kernel(gpu, recipe);
    VkDescriptorSet set = new_set(gpu, made);
    VkFormat format = VK_FORMAT_R32_SFLOAT;
    Image picture = image(gpu, format, 1, VK_IMAGE_USAGE_STORAGE_BIT);
    VkDescriptorBufferInfo buffers[3];
    for (int i = 0; i < 3; i++) buffers[i] = whole(floats(gpu, N, 0));
    VkBufferView views[2];
    for (int i = 0; i < 2; i++) views[i] = texels(gpu, floats(gpu, N, 0), format, 0);
    VkDescriptorImageInfo target = {NULL, picture.view, VK_IMAGE_LAYOUT_GENERAL};
    const void* given[] = {buffers, buffers + 1, buffers + 2, views, views + 1, &target};
    for (int i = 0; i < 6; i++) set_one(gpu, set, i, 0, recipe.types[i], given[i]);
    VkCommandBuffer commands = begin(gpu);
    change_layout(commands, picture, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    use(commands, made, set);
    vkCmdDispatch(commands, 1, 1, 1);
    finish(gpu, commands);
}

static void reach(Gpu* gpu) { reach_with(gpu, NULL); }

// STORAGE, UNIFORM and IMAGES are the behaviours of its pipeline, by Vulkan's numbers.
static void own_robustness(Gpu* first) {
    VkPhysicalDevicePipelineRobustnessFeatures features = {
        S(PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES), NULL, 1};
    Gpu gpu = open_gpu_with("VK_EXT_pipeline_robustness", &features);
    VkPipelineRobustnessCreateInfo own = {
        S(PIPELINE_ROBUSTNESS_CREATE_INFO), .storageBuffers = setting("STORAGE", 0),
        .uniformBuffers = setting("UNIFORM", 0), .images = setting("IMAGES", 0)};
    reach_with(&gpu, &own);
}

static void robust_matrices(Gpu* first) {
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR features = {
        S(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR), NULL, 1, 1};
    Gpu gpu = open_gpu_with("VK_KHR_cooperative_matrix", &features);
    plain(&gpu);
}

// It breaks a rule that does no harm.
static void invalid(Gpu* gpu) {
    VkFence fence;
    vkCreateFence(gpu->device, &(VkFenceCreateInfo){S(SEMAPHORE_CREATE_INFO)}, NULL, &fence);
}

static void hang(Gpu* gpu) { puts("hang"), fflush(stdout), pause(); }
static void crash(Gpu* gpu) { abort(); }
static void fail(Gpu* gpu) { fputs("out of cheese\n", stderr), exit(3); }

int main(int count, char** words) {
#define SCENE(name) \
    {               \
        #name, name \
    }
    struct {
        const char* name;
        void (*play)(Gpu*);
    } scenes[] = {
        SCENE(plain),   SCENE(unnamed),    SCENE(odd_name),  SCENE(variants), SCENE(stage),
        SCENE(windows), SCENE(dynamic),    SCENE(overlap),   SCENE(aliased),  SCENE(copied),
        SCENE(pushed),  SCENE(reused),     SCENE(templated), SCENE(reset),    SCENE(secondary),
        SCENE(submit2), SCENE(indirect),   SCENE(based),     SCENE(labelled), SCENE(images),
        SCENE(srgb),    SCENE(graphics),   SCENE(addresses), SCENE(numbers),  SCENE(arrays),
        SCENE(rows),    SCENE(threads),    SCENE(child),     SCENE(born),     SCENE(timed),
        SCENE(endless), SCENE(unwaited),   SCENE(hang),      SCENE(crash),    SCENE(fail),
        SCENE(gaps),    SCENE(churning),   SCENE(uneven),    SCENE(tidy),     SCENE(alarmed),
        SCENE(invalid), SCENE(launches),   SCENE(sometimes), SCENE(flagged),  SCENE(wide),
        SCENE(volumes), SCENE(controlled), SCENE(appending), SCENE(rebound),
        SCENE(reach),   SCENE(own_robustness), SCENE(robust_matrices)};
    arguments = words;
    shader_folder = words[1];
    start();
    Gpu gpu = open_gpu();
    for (int i = 2; i < count; i++) {
        size_t at = 0;
        while (at < COUNT(scenes) && strcmp(scenes[at].name, words[i])) at++;
        if (at == COUNT(scenes)) return fprintf(stderr, "No scene is called %s.\n", words[i]), 9;
        scenes[at].play(&gpu);
    }
    // As many programs do, it leaves its objects to the end of the process.
    fflush(stdout);
    _exit(0);
}
