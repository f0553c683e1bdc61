"""The keys that a job file may have, and their types."""

from typing import Any

from msgspec import field, structs

from workbench.results.records import Table

Amount = int | float | str
"""A number, or arithmetic."""
Scalar = bool | int | float | str


class ShaderTable(Table):
    """How a shader is built and launched: the top level, or a [compare.LABEL] table."""

    shader: str | None = None
    name: str | None = None
    defines: dict[str, Scalar] | None = None
    parameters: dict[str, Any] | None = None
    include_dirs: str | list[str] | None = None
    optimize: str | None = None
    target_env: str | None = None
    passes: str | list[str] | None = None
    language: str | None = None
    hlsl_16bit: bool | None = None
    entry: str | None = None
    constants: dict[str, bool | int | float] | None = None
    local_size: Amount | list[Amount] | None = None
    subgroup_size: int | None = None
    size: Amount | list[Amount] | None = None
    groups: Amount | list[Amount] | None = None

    def given(self, *keys: str) -> dict[str, Any]:
        """The values that the file sets, among these keys or among all."""
        values = ((key, getattr(self, key)) for key in keys or ShaderTable.__struct_fields__)
        return {key: value for key, value in values if value is not None}

    def under(self, own: "ShaderTable") -> "ShaderTable":
        """This table with a candidate's keys over its own. Nested tables are merged."""
        changes = own.given()
        for key in changes.keys() & self.given("defines", "parameters", "constants").keys():
            changes[key] = getattr(self, key) | changes[key]
        if own.given("size", "groups"):
            changes = {"size": None, "groups": None} | changes
        return structs.replace(self, **changes)


class JobTable(ShaderTable):
    operator: str | None = None
    rtol: Amount | None = None
    atol: Amount | None = None
    flops: Amount | None = None
    bytes: Amount | None = None
    sizes: dict[str, Scalar | list[Amount]] = field(default_factory=dict)
    args: dict[str, Any] = field(default_factory=dict)
    expect: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Scalar | list[Any]] | None = None
    sweep: dict[str, Any] = field(default_factory=dict)
    compare: dict[str, Any] | None = None


class SweepTable(Table):
    where: str | list[str] = field(default_factory=list)
    strategy: str = "grid"
    budget: Amount | dict[str, int | float] | None = None
    seed: int = 0
    prune: dict[str, int | float] | None = None
    target: str | int | None = None


class ArrayTable(Table):
    file: str | None = None
    shape: Amount | list[Amount] | None = None
    dtype: str | None = None
    fill: Scalar | list[Amount] | None = None
    seed: int | None = None
