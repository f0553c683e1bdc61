"""From a source to SPIR-V: includes, templates, passes, the compilers and their cache."""
