"""One row of a capture, with its shader and data read on demand."""

from functools import cached_property

from workbench.captures.file.reader import CaptureFile, CodeRecord, PipelineRecord
from workbench.captures.pipelines import kernel_from
from workbench.captures.replay import replaying
from workbench.captures.replay.replaying import DispatchData, Triple
from workbench.captures.tables import refusal_text
from workbench.errors import NoReferenceError, UnsupportedError, WrongAnswerError
from workbench.runnables.shader import Shader
from workbench.workload.expectations import Recording
from workbench.workload.steps import Step


def captured_shader(file: CaptureFile, name: str, key: str, code: CodeRecord) -> Shader:
    return kernel_from(Shader, name, key, code, file.module(code.spirv) if code.spirv else b"")


class Executed:
    """A row of a capture. Its shader and its data are read when they are first needed."""

    def __init__(self, file: CaptureFile, at: int, names: list[str]) -> None:
        self.file = file
        self.row = row = {name: column[at].item() for name, column in file.columns.items()}
        self.pipeline: PipelineRecord = file.header.pipelines[row["pipeline"]]
        self.name = names[row["pipeline"]]
        self.groups: Triple = row["groups_x"], row["groups_y"], row["groups_z"]
        self.base: Triple = row["base_x"], row["base_y"], row["base_z"]
        self.device = file.header.queues[row["queue"]].device
        self.has_data = row["index"] in file.header.kept

    @cached_property
    def shader(self) -> Shader:
        return captured_shader(self.file, self.name, self.pipeline.key, self.pipeline.code)

    @cached_property
    def replaced(self) -> Shader | None:
        """The program's own shader, if a replacement ran in its place."""
        if (code := self.pipeline.replaced) is None:
            return None
        return captured_shader(self.file, self.name, self.pipeline.key, code)

    @cached_property
    def pushed(self) -> bytes:
        return self.file.pushes[int(self.row["push"])]

    @cached_property
    def data(self) -> DispatchData:
        if not self.has_data:
            raise UnsupportedError(f"Dispatch {self.row['index']} of {self.name}: {self.lack()}")
        shaders = [self.shader] if self.replaced is None else [self.shader, self.replaced]
        return DispatchData(self.file, self.row["index"], shaders, self.pushed)

    @cached_property
    def witness(self) -> Step:
        """The dispatch as the program asked for it, with its own shader if the data serves that."""
        shader, groups, data = self.shader, self.groups, self.data
        if self.replaced is not None and data.has_data_for(self.replaced):
            shader, groups = self.replaced, data.record.asked_groups
        return Step(
            shader,
            data.args_for(shader),
            groups=replaying.from_base(groups, self.base),
            push=data.push_for(shader, self.pushed),
        )

    def recording_for(self, shader: Shader) -> Recording:
        """The outputs that the program got, as what is expected of `shader`."""
        recording = self.data.expect_for(shader)
        recording.witness = self.witness
        recording.was_replaced = self.replaced is not None
        recording.judges_replacement = shader is self.replaced
        recording.captured_on = self.device
        return recording

    def refuse_wrong_recording(self, shader: Shader) -> None:
        """Raise if a wrong replacement gave the recorded outputs, unless they are to be judged."""
        check = self.file.header.checks.get(self.row["pipeline"])
        if check is None or check.verdict != "wrong" or shader is self.replaced:
            return
        index = self.row["index"]
        kind = WrongAnswerError if shader is self.shader else NoReferenceError
        raise kind(
            f"A wrong replacement gave the outputs of dispatch {index}, so they can verify "
            f"nothing. Capture without replace and with data=[{index}], or pass expect for every "
            f"output. {check.message}"
        )

    def lack(self) -> str:
        """Why the dispatch has no data."""
        index, header = self.row["index"], self.file.header
        if index in header.refusals:
            return refusal_text(header.refusals[index])
        return f"Its data was not kept. Capture again with data=[{index}]."
