"""Names of the built-in backends and their options, for `set_option` and its relatives."""

COMPILER = "compiler"
VULKAN = "vulkan"
PROFILER = "profiler"
INSTRUMENT = "instrument"
STORE = "store"

# compiler
OPTIMIZE = "optimize"
TARGET_ENV = "target_env"
FRONTEND = "frontend"
CACHE = "cache"
WORKERS = "workers"
MAX_SOURCE_BYTES = "max_source_bytes"
MAX_INCLUDE_DEPTH = "max_include_depth"
MAX_MEMORY_MB = "max_memory_mb"

# compiler and vulkan
TIMEOUT_S = "timeout_s"

# vulkan
DEVICE = "device"
VALIDATION = "validation"
ROBUST_ACCESS = "robust_access"
ISOLATION = "isolation"
STAGING = "staging"
TARGET_DRIVERS = "target_drivers"
LINK_TIMEOUT_S = "link_timeout_s"
REST_S = "rest_s"

# profiler
MODE = "mode"
BATCH = "batch"
FLUSH_MB = "flush_mb"
WAKE_S = "wake_s"
WARMUP_S = "warmup_s"
MIN_SAMPLES = "min_samples"
MAX_SAMPLES = "max_samples"
MAX_TIME_S = "max_time_s"
NOISE_TARGET = "noise_target"
TIE_MARGIN = "tie_margin"
POISON = "poison"

# instrument
SANITIZE = "sanitize"
MAX_EVENTS = "max_events"
MAX_PRINTED = "max_printed"

# store
MAX_TABLE_MB = "max_table_mb"
MAX_DATA_MB = "max_data_mb"
