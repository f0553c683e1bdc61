"""The verbs of the public interface, and `Shader` and `Sequence`, which have them as methods."""
