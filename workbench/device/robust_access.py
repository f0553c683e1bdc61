"""Which of Vulkan's kinds of robust access a pipeline or a device has."""

from collections.abc import Collection
from typing import NamedTuple

BUFFER_FEATURES = ("robustBufferAccess", "robustBufferAccess2")
IMAGE_FEATURES = ("robustImageAccess", "robustImageAccess2")
"""The features of the levels 1 and 2."""
MATRIX_FEATURE = "cooperativeMatrixRobustBufferAccess"
PER_PIPELINE = "pipelineRobustness"


class Robustness(NamedTuple):
    """The level of robust access for each kind of resource.

    It is 0 for none, 1 for the first feature, and 2 for the second. A texel buffer has the level of
    its kind of buffer.
    """

    storage_buffers: int = 0
    uniform_buffers: int = 0
    images: int = 0
    matrices: bool = False
    """Whether the buffers' levels hold for the loads and stores of cooperative matrices too."""

    @property
    def guards_anything(self) -> bool:
        return bool(self.storage_buffers or self.uniform_buffers or self.images)

    def within(self, features: Collection[str]) -> "Robustness":
        """As much of it as a device with these features can give."""
        buffers = 2 if BUFFER_FEATURES[1] in features else 1
        images = 2 if IMAGE_FEATURES[1] in features else int(IMAGE_FEATURES[0] in features)
        return Robustness(
            min(self.storage_buffers, buffers),
            min(self.uniform_buffers, buffers),
            min(self.images, images),
            self.matrices and MATRIX_FEATURE in features,
        )


def device_robustness(features: Collection[str], robust_access: bool) -> Robustness:
    """What a device with these features is opened with, given the option `vulkan.robust_access`.

    That is the first level. A device that cannot raise it for one pipeline gets the second, since
    it has no other way to replay a program that relies on that.
    """
    if not robust_access:
        return Robustness()
    level = 1 if PER_PIPELINE in features else 2
    return Robustness(level, level, level, matrices=True).within(features)
