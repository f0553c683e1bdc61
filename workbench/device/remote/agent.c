// The agent: it calls the functions that the workstation names, on memory that comes with each
// call. It knows nothing of Vulkan but where a validation message keeps its text.
//
// Both directions carry frames: a 32-bit length, and that many bytes. An empty frame is a
// heartbeat. A request is a run of calls, and gets one reply before the next is sent. batches.py is
// the other end of this format. Numbers are little-endian, and pointers have 64 bits.

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#if defined(__GLIBC__)
// glibc 2.34 gave these new versions. With the old ones, the agent starts on older boards too.
#if defined(__aarch64__)
#define OLDEST(alias, name) __asm__(".symver " #alias "," #name "@GLIBC_2.17")
#else
#define OLDEST(alias, name) __asm__(".symver " #alias "," #name "@GLIBC_2.2.5")
#endif
OLDEST(dlopen, dlopen);
OLDEST(dlsym, dlsym);
OLDEST(dlerror, dlerror);
OLDEST(pthread_create, pthread_create);
OLDEST(pthread_mutex_trylock, pthread_mutex_trylock);
OLDEST(old_start, __libc_start_main);
int old_start(void*, int, char**, void*, void*, void*, void*);
int __wrap___libc_start_main(void* main, int argc, char** argv, void* init, void* fini,
                             void* loader_fini, void* stack_end) {
    return old_start(main, argc, argv, init, fini, loader_fini, stack_end);
}
#endif

typedef uint64_t Word;
enum { MOST_ARGUMENTS = 12, MOST_NOTE_BYTES = 1 << 16, NO_SUCH_FUNCTION = -7 };
typedef Word (*Function)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// A call's memory is its image: a word for the result, one for each argument, and then whatever
// those point to. After this header come the offsets of the image's pointers, the offsets of its
// handles, an offset and a slot for each handle that the call makes, and then the image. The
// offsets and the image are each padded to 8 bytes.
struct Call {
    uint32_t function;  // Its slot.
    uint32_t size;      // Of the image.
    uint32_t sent;      // How much of the image follows. The rest is zeros.
    uint32_t returned;  // How much of it goes into the reply.
    uint32_t pointers, handles, made;
    uint16_t arguments;
    uint16_t must_succeed;  // If so, any result but 0 ends the request.
};

// The returned images follow it, and then the validation layer's notes.
struct Reply {
    uint64_t busy_ns;
    uint32_t completed;  // How many calls were.
    int32_t failure;     // The result of the next one, if that ended the request.
};

struct Bytes {
    char* data;
    size_t size;
};

static int output;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;

static struct Bytes request;
static pthread_mutex_t request_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t request_came = PTHREAD_COND_INITIALIZER;

static struct Bytes notes;
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

// The workstation knows handles and functions only by their place here, so it need not wait for
// them.
static Word* slots;
static size_t slot_count;

// Calls to repeat while the next request is on its way, and for how long.
static struct Bytes idle_calls;
static uint64_t idle_ns;

static void* loader;
static unsigned patience_s;

static void* allocated(void* memory) {
    if (!memory) {
        fputs("The agent ran out of memory.\n", stderr);
        _exit(1);
    }
    return memory;
}

static void append(struct Bytes* to, const void* data, size_t size) {
    if (!size) return;
    to->data = allocated(realloc(to->data, to->size + size));
    memcpy(to->data + to->size, data, size);
    to->size += size;
}

static void keep(uint32_t slot, Word value) {
    if (slot >= slot_count) {
        slot_count = 2 * (size_t)slot + 64;
        slots = allocated(realloc(slots, slot_count * sizeof(Word)));
    }
    slots[slot] = value;
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// The agent's own functions, which the workstation calls like any other.

static Word load(char* why, size_t room) {
#if defined(__ANDROID__)
    loader = dlopen("libvulkan.so", RTLD_NOW);
#else
    loader = dlopen("libvulkan.so.1", RTLD_NOW);
#endif
    if (!loader) snprintf(why, room, "%s", dlerror());
    return loader != NULL;
}

static void* find(const char* name) { return dlsym(loader, name); }

static void* reserve(size_t size) { return allocated(malloc(size)); }

static Word memory_bytes(void) { return (Word)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// For each file that one of the patterns matches, a line with its path, a tab and its first line.
static void read_files(char* patterns, char* text, size_t room) {
    size_t used = 0;
    for (char* pattern = patterns; *pattern; pattern += strlen(pattern) + 1) {
        glob_t found;
        if (glob(pattern, 0, NULL, &found)) continue;
        for (size_t i = 0; i < found.gl_pathc; i++) {
            char line[64] = {0};
            int file = open(found.gl_pathv[i], O_RDONLY | O_NONBLOCK);
            if (file < 0) continue;
            ssize_t count = read(file, line, sizeof line - 1);
            close(file);
            line[strcspn(line, "\n")] = 0;
            if (count > 0 && used + strlen(found.gl_pathv[i]) + sizeof line + 2 < room)
                used += sprintf(text + used, "%s\t%s\n", found.gl_pathv[i], line);
        }
        globfree(&found);
    }
}

static void repeat(const char* calls, size_t size, uint64_t ns) {
    idle_calls.size = 0;
    append(&idle_calls, calls, size);
    idle_ns = ns;
}

// The start of VkDebugUtilsMessengerCallbackDataEXT.
struct Message {
    uint32_t type;
    const void* next;
    uint32_t flags;
    const char* name;
    int32_t number;
    const char* text;
};

static uint32_t note(uint32_t severity, uint32_t kinds, const struct Message* message) {
    (void)severity, (void)kinds;
    const char* name = message->name ? message->name : "";
    pthread_mutex_lock(&notes_lock);
    if (notes.size + strlen(name) + strlen(message->text) + 2 <= MOST_NOTE_BYTES) {
        append(&notes, name, strlen(name) + 1);
        append(&notes, message->text, strlen(message->text) + 1);
    }
    pthread_mutex_unlock(&notes_lock);
    return 0;
}

// In the order of batches.Own. Slot 0 is the null handle.
static void keep_own_functions(void) {
    void* own[] = {NULL,   load,    find, memory_bytes, read_files, note,
                   memcpy, reserve, free, setenv,       repeat};
    for (uint32_t slot = 0; slot < sizeof own / sizeof *own; slot++) keep(slot, (Word)own[slot]);
}

// The link. Its end, or a silence that lets the alarm go off, ends the agent wherever a driver is.

static void send_all(const void* data, size_t size) {
    for (size_t sent = 0; sent < size;) {
        ssize_t count = write(output, (const char*)data + sent, size - sent);
        if (count < 0 && errno != EINTR) _exit(0);
        sent += count > 0 ? count : 0;
    }
}

static void beat(void) {
    static uint64_t last_ns;
    if (now_ns() - last_ns < 250000000 || pthread_mutex_trylock(&output_lock)) return;
    uint32_t empty = 0;
    send_all(&empty, sizeof empty);
    pthread_mutex_unlock(&output_lock);
    last_ns = now_ns();
}

static void receive_all(void* data, size_t size) {
    for (size_t have = 0; have < size;) {
        beat();
        struct pollfd input = {.fd = 0, .events = POLLIN};
        if (poll(&input, 1, 260) <= 0) continue;
        ssize_t count = read(0, (char*)data + have, size - have);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) _exit(0);
        have += count;
        alarm(patience_s);
    }
}

static void* receive_requests(void* unused) {
    for (;;) {
        uint32_t size;
        receive_all(&size, sizeof size);
        if (!size) continue;
        char* data = allocated(malloc(size));
        receive_all(data, size);
        pthread_mutex_lock(&request_lock);
        request = (struct Bytes){data, size};
        pthread_cond_signal(&request_came);
        pthread_mutex_unlock(&request_lock);
    }
    return unused;
}

static int has_request(void) {
    pthread_mutex_lock(&request_lock);
    int has = request.data != NULL;
    pthread_mutex_unlock(&request_lock);
    return has;
}

static struct Bytes next_request(void) {
    pthread_mutex_lock(&request_lock);
    while (!request.data) pthread_cond_wait(&request_came, &request_lock);
    struct Bytes taken = request;
    request.data = NULL;
    pthread_mutex_unlock(&request_lock);
    return taken;
}

// Calling.

static size_t padded(size_t size) { return (size + 7) & ~(size_t)7; }

// Every parameter is an integer or a pointer, so both processors pass it as they do a Word.
static Word invoke(Function f, const Word* given, size_t count) {
    Word a[MOST_ARGUMENTS] = {0};
    memcpy(a, given, count * sizeof(Word));
    return f(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

// Makes the call at `*at`, and moves past it. Gives the failure that ends the request, or 0.
static int32_t perform(char** at, struct Bytes* answers) {
    const struct Call* call = (const struct Call*)*at;
    const uint32_t* pointers = (const uint32_t*)(call + 1);
    const uint32_t* handles = pointers + call->pointers;
    const uint32_t* made = handles + call->handles;
    char* sent = (char*)pointers + padded(4 * (call->pointers + call->handles + 2 * call->made));
    *at = sent + padded(call->sent);
    if (!slots[call->function]) return NO_SUCH_FUNCTION;

    char* image = sent;
    if (call->size > call->sent) image = memcpy(allocated(calloc(call->size, 1)), sent, call->sent);
    Word* words = (Word*)image;
    for (uint32_t i = 0; i < call->pointers; i++) words[pointers[i] / 8] += (Word)image;
    for (uint32_t i = 0; i < call->handles; i++)
        words[handles[i] / 8] = slots[words[handles[i] / 8]];
    words[0] = invoke((Function)slots[call->function], words + 1, call->arguments);
    for (uint32_t i = 0; i < call->made; i++) keep(made[2 * i + 1], words[made[2 * i] / 8]);
    append(answers, image, call->returned);
    int32_t result = (int32_t)words[0];
    if (image != sent) free(image);
    return call->must_succeed ? result : 0;
}

// Uses the calls up.
static struct Reply perform_all(struct Bytes calls, struct Bytes* answers) {
    struct Reply reply = {0};
    uint64_t started_ns = now_ns();
    for (char* at = calls.data; at < calls.data + calls.size; reply.completed++)
        if ((reply.failure = perform(&at, answers))) break;
    reply.busy_ns = now_ns() - started_ns;
    free(calls.data);
    return reply;
}

// Gives the failure that the next request must report, or 0.
static int32_t perform_idle_calls(void) {
    int32_t failure = 0;
    for (uint64_t until_ns = now_ns() + idle_ns;
         now_ns() < until_ns && !failure && !has_request();) {
        struct Bytes calls = {0}, none = {0};
        append(&calls, idle_calls.data, idle_calls.size);
        failure = perform_all(calls, &none).failure;
    }
    idle_ns = 0;
    return failure;
}

static void answer(struct Reply reply, struct Bytes answers) {
    pthread_mutex_lock(&notes_lock);
    append(&answers, notes.data, notes.size);
    notes.size = 0;
    pthread_mutex_unlock(&notes_lock);

    // In one write where it is small, so that no second packet waits for an acknowledgement.
    char start[4096];
    uint32_t size = sizeof reply + answers.size;
    size_t header = sizeof size + sizeof reply;
    size_t first = answers.size < sizeof start - header ? answers.size : sizeof start - header;
    memcpy(start, &size, sizeof size);
    memcpy(start + sizeof size, &reply, sizeof reply);
    if (first) memcpy(start + header, answers.data, first);
    pthread_mutex_lock(&output_lock);
    send_all(start, header + first);
    send_all(answers.data + first, answers.size - first);
    pthread_mutex_unlock(&output_lock);
    free(answers.data);
}

int main(int argc, char** argv) {
    if (argc != 2 || sscanf(argv[1], "%u", &patience_s) != 1) return 2;
    unlink(argv[0]);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // Whatever a driver prints goes to standard error, and not into a frame.
    output = fcntl(1, F_DUPFD_CLOEXEC, 3);
    dup2(2, 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(patience_s);
    keep_own_functions();
    pthread_t receiver;
    if (pthread_create(&receiver, NULL, receive_requests, NULL)) return 1;
    for (int32_t failure = 0;; failure = perform_idle_calls()) {
        struct Bytes calls = next_request(), answers = {0};
        struct Reply reply =
            failure ? (struct Reply){.failure = failure} : perform_all(calls, &answers);
        answer(reply, answers);
        // Long work keeps a device busy by itself, and repeating it would hold the next request up.
        if (reply.busy_ns > idle_ns) idle_ns = 0;
    }
}
