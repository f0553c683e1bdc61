#include "journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t PAGE_BYTES = 1 << 20;

int create(const std::string& path) {
    return open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

std::string file_of(uint64_t device, const char* kind) {
    return in_spool(std::to_string(device) + "." + kind);
}

void write_all(int file, const void* data, size_t nbytes) {
    for (size_t done = 0; done < nbytes;) {
        ssize_t count = write(file, static_cast<const char*>(data) + done, nbytes - done);
        if (count < 0 && errno != EINTR) {
            control()->failed_writes++;
            return;
        }
        done += std::max<ssize_t>(count, 0);
    }
}

Control* map_control() {
    int file = open(in_spool("control").c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) return nullptr;
    void* at = mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return at == MAP_FAILED ? nullptr : static_cast<Control*>(at);
}

}  // namespace

std::string in_spool(const std::string& name) {
    static const char* given = std::getenv("WORKBENCH_CAPTURE_SPOOL");
    static const std::string* folder = new std::string(given ? given : "/nonexistent");
    return *folder + "/" + name;
}

Control* control() {
    static Control* mapped = map_control();
    return mapped;
}

Tape::Tape(const std::string& path) : file(create(path)) {}

Tape::~Tape() {
    if (page) munmap(page, PAGE_BYTES);
    close(file);
}

uint64_t Tape::add(const void* data, size_t nbytes) {
    const uint64_t start = end;
    while (end < start + nbytes) {
        if (!page) {
            // Reserved first, since writing to a mapping on a full disk kills the process.
            bool reserved = posix_fallocate(file, end, PAGE_BYTES) == 0;
            constexpr int HOW = MAP_SHARED | MAP_POPULATE;
            void* at =
                reserved ? mmap(nullptr, PAGE_BYTES, PROT_WRITE, HOW, file, end) : MAP_FAILED;
            if (at == MAP_FAILED) {
                control()->failed_writes++;
                break;
            }
            page = static_cast<char*>(at);
        }
        size_t count = std::min<size_t>(start + nbytes - end, PAGE_BYTES - end % PAGE_BYTES);
        std::memcpy(page + end % PAGE_BYTES, static_cast<const char*>(data) + (end - start), count);
        end += count;
        if (end % PAGE_BYTES == 0) {
            munmap(page, PAGE_BYTES);
            page = nullptr;
        }
    }
    return start;
}

Journal::Journal()
    : rows(file_of(number, "rows")),
      pushes(file_of(number, "pushes")),
      notes(create(file_of(number, "notes"))),
      blobs(create(file_of(number, "blobs"))) {}

Journal::~Journal() {
    close(notes);
    close(blobs);
}

void Journal::note(const char* kind, Json content) {
    std::string line = content("note", kind).text() + "\n";
    std::lock_guard lock(writing);
    write_all(notes, line.data(), line.size());
}

uint64_t Journal::blob(const void* data, size_t nbytes) {
    std::lock_guard lock(writing);
    uint64_t at = blobs_end;
    lseek(blobs, at, SEEK_SET);
    write_all(blobs, data, nbytes);
    blobs_end += nbytes;
    return at;
}

uint64_t Journal::push(const void* data, size_t nbytes) { return pushes.add(data, nbytes); }

void Journal::row(Row row) {
    row.complete = 1;
    rows.add(&row, offsetof(Row, complete));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // The mark comes last, whenever it dies.
    rows.add(&row.complete, sizeof row.complete);
}
