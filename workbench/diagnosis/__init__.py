"""Why a shader is slow, found by timing rewritten copies of it that each lack one cost."""
