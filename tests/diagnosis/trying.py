"""Building every experiment of a workload, whatever it would gain."""

from contextlib import contextmanager

from workbench.diagnosis.counts import DispatchCounts
from workbench.diagnosis.examining import Examination
from workbench.diagnosis.rig import BuiltExperiment, DispatchRig
from workbench.diagnosis.suspects import suspects_in
from workbench.errors import UnsupportedError
from workbench.measure.bench import Bench
from workbench.runnables.runnable import ShaderCall
from workbench.sanitizer.access_check import AccessCheck
from workbench.sanitizer.soundness import SoundnessRecord
from workbench.settings import options
from workbench.workload.workload import WorkloadSpec


class Subject:
    """One dispatch with its evidence and its suspects."""

    def __init__(self, rig):
        self.rig = rig
        self.evidence = Examination(rig, 100.0).evidence
        self.suspects = list(suspects_in(self.evidence))

    def only(self, kind, line=None):
        (found,) = [
            each
            for each in self.suspects
            if each.kind == kind
            and not each.is_joint
            and line in (None, each.place and each.place.line)
        ]
        return found

    def build(self, suspect):
        return BuiltExperiment.of(suspect.experiment(), self.rig.runner.shader)

    def counts_of(self, built):
        return DispatchCounts(self.rig.runner_of(built), like=self.evidence.counts)

    def outputs_of(self, built):
        """The bytes of all that is written, after a run of an experiment, or of the shader."""
        self.rig.once_us(self.rig.plan_of(built))
        return [self.rig.device.read(each).tobytes() for each in self.rig.runner.originals]

    def unsafe_flaws(self, built):
        """What the sanitizer finds in an experiment, but for races, which only garble values."""
        runner = self.rig.runner_of(built)
        flaws = AccessCheck(runner, SoundnessRecord(name="", provenance={}), None).flaws()
        return [each.message for each in flaws if each.kind in UNSAFE]

    def sanitized(self):
        """For each suspect, its unsafe flaws; or why its experiment is refused."""
        found = {}
        for suspect in self.suspects:
            try:
                built = self.build(suspect)
            except UnsupportedError as fault:
                found[suspect] = str(fault)
            else:
                found[suspect] = self.unsafe_flaws(built)
        return found


UNSAFE = ("out_of_bounds", "divergent_barrier")


@contextmanager
def subject_of(workload, position=0):
    bench = Bench(None, options.current())
    with bench.holding(workload) as held:
        shader = held.steps[position].shader
        yield Subject(DispatchRig(held.plan, position, shader, bench.settings, bench.timeout_s))


def subject_in(shader, args, size, **call):
    return subject_of(
        ShaderCall(shader, args=args, size=size, **call).workload(WorkloadSpec("observe"))
    )
