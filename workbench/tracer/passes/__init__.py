"""The SPIR-V passes that trace a shader and read its clock."""
