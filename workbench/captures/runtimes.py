"""What capturing knows of particular programs, such as llama.cpp and ncnn."""

from collections.abc import Iterator, Mapping

NAMING = {"GGML_VK_DEBUG_MARKERS": "1"}
"""The variables that make programs name their pipelines and label their work."""
WHY_NO_DISPATCH = "llama.cpp uses a CPU driver only with GGML_VK_VISIBLE_DEVICES=0."


def why_no_loader(environment: Mapping[str, str]) -> Iterator[str]:
    """What in this environment makes a program go round the Vulkan loader, and so the layer."""
    for each in sorted({"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} & environment.keys()):
        yield f"With {each} set, ncnn loads the driver by itself. Use VK_ADD_DRIVER_FILES."
