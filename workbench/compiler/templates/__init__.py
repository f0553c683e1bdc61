"""Shader templates in ExecuTorch's format, and the YAML that lists their variants."""
