"""Fetch llama.cpp from conda-forge, for the test that captures it."""

import asyncio

import rattler

from tests.programs import llama_bench


async def fetch():
    found = rattler.VirtualPackage.detect()
    # This build has the Vulkan backend.
    records = await rattler.solve(
        ["conda-forge"], ["llama.cpp ==9222 cpu_mkl*"], virtual_packages=found
    )
    await rattler.install(records, llama_bench().parents[1], show_progress=False)


if not llama_bench().exists():
    asyncio.run(fetch())
