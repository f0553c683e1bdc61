/* A native test harness: finds the setter by name, calls it first, then profiles an operator. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "workbench.h"

int main(int count, char **words) {
    void *library = count == 3 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) return fprintf(stderr, "usage: harness LIBRARY SAMPLES (%s)\n", dlerror()), 2;
    int (*set)(const char *, const char *, int64_t) = dlsym(library, "wb_set_option_int");
    int (*profile)(const char *, const char *, const char **) = dlsym(library, "wb_profile_operator");
    const char *(*message)(void) = dlsym(library, "wb_last_error");
    const char *json;

    if (set(WB_BACKEND_PROFILER, WB_KEY_MAX_SAMPLES, atoi(words[2])) != WB_OK) return puts(message()), 3;
    if (profile("saxpy", "{\"n\": 4096}", &json) != WB_OK) return puts(message()), 4;
    puts(json);

    if (set(WB_BACKEND_PROFILER, "max_sample", 1) != WB_ERROR_UNKNOWN_KEY) return 5;
    puts(message());
    if (set(WB_BACKEND_PROFILER, WB_KEY_MAX_SAMPLES, -1) != WB_ERROR_OUT_OF_RANGE) return 6;
    if (set(WB_BACKEND_VULKAN, WB_KEY_DEVICE, 1) != WB_ERROR_WRONG_TYPE) return 7;
    if (set("nowhere", "x", 1) != WB_ERROR_UNKNOWN_BACKEND) return 8;
    if (set(NULL, NULL, 1) != WB_ERROR_ARGUMENT) return 9;
    if (profile("saxpi", NULL, &json) != WB_ERROR_UNKNOWN_OPERATOR) return 10;
    return dlclose(library);
}
