// Writing JSON objects.
#pragma once

#include <cstdio>
#include <string>
#include <type_traits>
#include <vector>

class Json {
  public:
    template <class T> Json& operator()(const char* key, const T& value) {
        members += (members.empty() ? "\"" : ",\"") + std::string(key) + "\":" + of(value);
        return *this;
    }
    std::string text() const { return "{" + members + "}"; }

  private:
    std::string members;

    static std::string of(const Json& value) { return value.text(); }
    static std::string of(bool value) { return value ? "true" : "false"; }
    static std::string of(const char* value) { return of(std::string(value)); }

    // By its bits, since the program's locale may write a comma for the point.
    static std::string of(float value) {
        uint32_t bits;
        __builtin_memcpy(&bits, &value, 4);
        return std::to_string(bits);
    }

    static std::string of(const std::string& value) {
        std::string quoted = "\"";
        for (unsigned char each : value) {
            char escape[8];
            std::snprintf(escape, sizeof escape, "\\u%04x", each);
            bool plain = each >= ' ' && each != '"' && each != '\\';
            quoted += plain ? std::string(1, each) : escape;
        }
        return quoted + "\"";
    }

    template <class T> static std::string of(const std::vector<T>& values) {
        std::string items;
        for (const T& each : values) items += (items.empty() ? "" : ",") + of(each);
        return "[" + items + "]";
    }

    template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    static std::string of(T value) {
        return std::to_string(uint64_t(value));
    }
};
