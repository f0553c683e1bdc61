#include "journal.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t PAGE_BYTES = 1 << 16;

int create(const std::string& path) {
    return open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

std::string file_of(uint64_t device, const char* kind) {
    return in_spool(std::to_string(device) + "." + kind);
}

// Gives an errno, or 0.
int write_at(int file, uint64_t at, std::string_view bytes) {
    if (is_past_limit(at + bytes.size())) return EFBIG;
    for (size_t done = 0; done < bytes.size();) {
        ssize_t count = pwrite(file, bytes.data() + done, bytes.size() - done, at + done);
        if (count < 0 && errno != EINTR) return errno;
        done += std::max<ssize_t>(count, 0);
    }
    return 0;
}

// Make a file of one page, and map it. Gives an errno, or 0.
int map_page(const std::string& path, char*& page) {
    if (is_past_limit(PAGE_BYTES)) return EFBIG;
    int file = create(path);
    if (file < 0) return errno;
    // Reserved first, since writing to a mapping on a full disk kills the process.
    int error = posix_fallocate(file, 0, PAGE_BYTES);
    if (!error) {
        void* at = mmap(nullptr, PAGE_BYTES, PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
        if (at == MAP_FAILED)
            error = errno;
        else
            page = static_cast<char*>(at);
    }
    close(file);
    return error;
}

// A page at a time, since whatever fills the disk would take the rest.
bool shrink_reserve() {
    std::string path = in_spool("reserve");
    struct stat about;
    if (stat(path.c_str(), &about) != 0 || about.st_size == 0) return false;
    return truncate(path.c_str(), std::max<off_t>(about.st_size - off_t(PAGE_BYTES), 0)) == 0;
}

bool delete_largest_data() {
    DIR* folder = opendir(in_spool("data").c_str());
    if (!folder) return false;
    std::pair<off_t, std::string> largest;
    while (const dirent* each = readdir(folder)) {
        struct stat about;
        if (fstatat(dirfd(folder), each->d_name, &about, 0) == 0 && S_ISREG(about.st_mode))
            largest = std::max(largest, {about.st_size, each->d_name});
    }
    bool is_deleted = unlinkat(dirfd(folder), largest.second.c_str(), 0) == 0;
    closedir(folder);
    return is_deleted;
}

// Repeat `attempt`, which gives an errno or 0, while room can be made for it. False if it fails.
template <typename Attempt>
bool with_room(Attempt attempt) {
    while (int error = attempt()) {
        bool is_full = error == ENOSPC || error == EDQUOT;
        if (error == EINTR || (is_full && (shrink_reserve() || delete_largest_data()))) continue;
        control()->write_error = error;
        return false;
    }
    return true;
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

bool is_past_limit(uint64_t file_bytes) {
    rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_bytes > limit.rlim_cur;
}

Control* control() {
    static Control* mapped = map_control();
    return mapped;
}

Tape::~Tape() {
    if (page) munmap(page, PAGE_BYTES);
}

uint64_t Tape::add(const void* data, size_t nbytes) {
    const uint64_t start = end;
    while (end < start + nbytes) {
        if (!page && !has_failed) {
            std::string next = path + "." + std::to_string(end / PAGE_BYTES);
            has_failed = !with_room([&] { return map_page(next, page); });
        }
        if (has_failed) break;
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

GrowingFile::GrowingFile(const std::string& path) {
    with_room([&] { return (file = create(path)) < 0 ? errno : 0; });
}

GrowingFile::~GrowingFile() { close(file); }

std::optional<uint64_t> GrowingFile::add(std::string_view bytes) {
    std::lock_guard lock(writing);
    // What a failed write leaves is written over by the next.
    if (file < 0 || !with_room([&] { return write_at(file, end, bytes); })) return std::nullopt;
    return std::exchange(end, end + bytes.size());
}

Journal::Journal()
    : rows(file_of(number, "rows")),
      pushes(file_of(number, "pushes")),
      notes(file_of(number, "notes")),
      codes(file_of(number, "code")) {}

void Journal::note(const char* kind, Json content) {
    notes.add(content("note", kind).text() + "\n");
}

std::optional<uint64_t> Journal::code(const void* data, size_t nbytes) {
    return codes.add({static_cast<const char*>(data), nbytes});
}

uint64_t Journal::push(const void* data, size_t nbytes) { return pushes.add(data, nbytes); }

void Journal::row(Row row) {
    row.complete = 1;
    rows.add(&row, offsetof(Row, complete));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // The mark comes last, whenever it dies.
    rows.add(&row.complete, sizeof row.complete);
}

int write_data(uint64_t index, const std::vector<std::string_view>& copies) {
    std::string path = in_spool("data/" + std::to_string(index));
    int file = create(path);
    if (file < 0) return errno;
    int error = 0;
    uint64_t end = 0;
    for (std::string_view each : copies) {
        if ((error = write_at(file, end, each))) break;
        end += each.size();
    }
    // A network's disk may tell of a quota only now.
    if (close(file) != 0 && !error) error = errno;
    if (error) unlink(path.c_str());
    return error;
}
