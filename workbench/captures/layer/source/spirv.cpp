// Which bindings an entry point uses. The others may hold anything, and must not be copied.
#include <cstring>
#include <set>

#include "objects.h"

namespace {

// From the SPIR-V specification.
enum : uint32_t {
    OpEntryPoint = 15,
    OpTypeInt = 21,
    OpTypeVector = 23,
    OpTypeArray = 28,
    OpTypeRuntimeArray = 29,
    OpTypeStruct = 30,
    OpTypePointer = 32,
    OpTypeForwardPointer = 39,
    OpFunction = 54,
    OpFunctionEnd = 56,
    OpFunctionCall = 57,
    OpVariable = 59,
    OpImageTexelPointer = 60,
    OpLoad = 61,
    OpStore = 62,
    OpCopyMemory = 63,
    OpCopyMemorySized = 64,
    OpAccessChain = 65,
    OpArrayLength = 68,
    OpInBoundsPtrAccessChain = 70,
    OpDecorate = 71,
    OpMemberDecorate = 72,
    OpCopyObject = 83,
    OpConvertUToPtr = 120,
    OpBitcast = 124,
    OpSelect = 169,
    OpPhi = 245,
    OpReturnValue = 254,
    OpTypeUntypedPointer = 4417,
    OpUntypedVariable = 4418,
    OpUntypedArrayLength = 4425,
    FirstExtensionOp = 4096,
    NonWritable = 24,
    Binding = 33,
    DescriptorSet = 34,
    Uniform = 2,
    PushConstant = 9,
    StorageBuffer = 12,
    PhysicalStorageBuffer = 5349,
    GLCompute = 5,
};

struct Instruction {
    uint32_t op;
    std::vector<uint32_t> words;
};

// The operands that may name a variable. A literal number elsewhere can equal its id.
std::pair<size_t, size_t> pointer_operands(const Instruction& each) {
    uint32_t op = each.op;
    if (op == OpStore || op == OpCopyMemory || op == OpCopyMemorySized) return {0, 2};
    if (op == OpLoad || op == OpImageTexelPointer || op == OpCopyObject ||
        (op >= OpAccessChain && op <= OpInBoundsPtrAccessChain))
        return {2, 3};
    bool any = op == OpFunctionCall || op == OpSelect || op == OpPhi || op == OpReturnValue ||
               op >= FirstExtensionOp;
    return {0, any ? each.words.size() : 0};
}

class Reader {
  public:
    Reader(const std::vector<uint32_t>& code, const std::string& entry) : entry(entry) {
        for (size_t at = 5, count; at < code.size(); at += count) {
            count = code[at] >> 16;
            if (!count || at + count > code.size()) break;
            read({code[at] & 0xFFFF, {&code[at] + 1, &code[at] + count}});
        }
    }

    Usage usage() {
        std::set<uint32_t> seen{main};
        for (std::vector<uint32_t> pending{main}; !pending.empty();) {
            const auto& body = bodies[pending.back()];
            pending.pop_back();
            for (const Instruction& each : body) {
                auto [from, to] = pointer_operands(each);
                for (size_t i = from; i < to; i++) {
                    use(each.words[i]);
                    if (bodies.count(each.words[i]) && seen.insert(each.words[i]).second)
                        pending.push_back(each.words[i]);
                }
                if (each.op == OpArrayLength) measure(each.words[2]);
                if (each.op == OpUntypedArrayLength) measure(each.words[3]);
                // A pointer that is cast from another may be a cooperative matrix's callback's.
                bool casts = each.op == OpBitcast && !pointer_values.count(each.words[2]);
                if ((casts || each.op == OpConvertUToPtr) && pointers.count(each.words[0]))
                    found.follows_addresses = true;
            }
        }
        return found;
    }

  private:
    struct Variable {
        uint32_t type, storage;
    };
    std::string entry;
    uint32_t main = 0, function = 0;
    Usage found;
    std::map<uint32_t, std::vector<Instruction>> bodies;
    std::map<uint32_t, Instruction> types;
    std::map<uint32_t, Variable> variables;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> decorations;
    std::map<uint32_t, size_t> read_only_members;
    // Types that are or hold a device address; those that might; and values that are one.
    std::set<uint32_t> pointers, maybe_addresses, pointer_values, words32;

    void read(const Instruction& each) {
        const auto& w = each.words;
        if (w.size() > 1 && function && pointers.count(w[0])) pointer_values.insert(w[1]);
        if (each.op == OpFunction) function = w[1];
        if (each.op == OpFunctionEnd) function = 0;
        if (function) return bodies[function].push_back(each);
        if (each.op == OpEntryPoint && w[0] == GLCompute && entry == (const char*)&w[2])
            main = w[1];
        if (each.op == OpDecorate) decorations[{w[0], w[1]}] = w.size() > 2 ? w[2] : 0;
        if (each.op == OpMemberDecorate && w[2] == NonWritable) read_only_members[w[0]]++;
        if (each.op == OpVariable) variables[w[1]] = {types[w[0]].words[2], w[2]};
        if (each.op == OpUntypedVariable) variables[w[1]] = {w.size() > 3 ? w[3] : 0, w[2]};
        if ((each.op >= OpTypeInt && each.op <= OpTypeForwardPointer) ||
            each.op == OpTypeUntypedPointer)
            declare(each);
    }

    void declare(const Instruction& type) {
        const auto& w = type.words;
        types[w[0]] = type;
        bool points = type.op == OpTypePointer || type.op == OpTypeForwardPointer ||
                      type.op == OpTypeUntypedPointer;
        if (points && w[1] == PhysicalStorageBuffer) pointers.insert(w[0]);
        if (type.op == OpTypeInt && w[1] == 32) words32.insert(w[0]);
        bool wide = (type.op == OpTypeInt && w[1] == 64) ||
                    (type.op == OpTypeVector && words32.count(w[1]));
        if (wide || pointers.count(w[0])) maybe_addresses.insert(w[0]);
        bool wraps =
            type.op == OpTypeVector || type.op == OpTypeArray || type.op == OpTypeRuntimeArray;
        for (size_t i = 1; i < (type.op == OpTypeStruct ? w.size() : wraps ? 2 : 0); i++) {
            if (pointers.count(w[i])) pointers.insert(w[0]);
            if (maybe_addresses.count(w[i])) maybe_addresses.insert(w[0]);
        }
        if (type.op == OpTypePointer && maybe_addresses.count(w[2]) &&
            (w[1] == Uniform || w[1] == StorageBuffer || w[1] == PhysicalStorageBuffer))
            found.reads_addresses_from_buffers = true;
    }

    void measure(uint32_t pointer) {
        if (decorations.count({pointer, Binding}))
            found.measured.emplace(decorations[{pointer, DescriptorSet}],
                                   decorations[{pointer, Binding}]);
        else
            found.measures_any = true;
    }

    void use(uint32_t id) {
        auto variable = variables.find(id);
        if (variable == variables.end()) return;
        auto [type, storage] = variable->second;
        bool bound = decorations.count({id, Binding});
        if ((bound || storage == PushConstant) && pointers.count(type))
            found.follows_addresses = true;
        if (!bound) return;
        while (types[type].op == OpTypeArray || types[type].op == OpTypeRuntimeArray)
            type = types[type].words[1];
        bool read_only = decorations.count({id, NonWritable}) ||
                         (types[type].op == OpTypeStruct &&
                          read_only_members[type] == types[type].words.size() - 1);
        found.bindings[{decorations[{id, DescriptorSet}], decorations[{id, Binding}]}] |=
            !read_only;
    }
};

}  // namespace

Usage usage_of(const std::vector<uint32_t>& code, const std::string& entry) {
    return Reader(code, entry).usage();
}
