"""Plots. Each takes matplotlib axes, or makes them, and returns them."""

import itertools
from typing import Any

import numpy as np

from workbench.api.ceilings import roof_for, roofline
from workbench.captures.capture import Capture
from workbench.data.floats import widened
from workbench.data.values import AnyArray, as_array
from workbench.errors import ArgumentError
from workbench.measure.check.tolerances import mismatches, precision_for
from workbench.measure.comparison import Comparison, measurements_in
from workbench.measure.roofs import Ceilings
from workbench.results.result import number
from workbench.views.axes import COLOURS, Axes, literal, plain_ticks, prepared, set_title
from workbench.workload.expectations import Tolerance
from workbench.workload.tensors import own_values

_MARKERS = "osD^vP"
_MOST_PIXELS = 256
_TIMELINE_STEPS = 2000
_TIMELINE_ROWS = 10


def plot_samples(results: Any, ax: Axes | None = None) -> Axes:
    """Every sample of a measurement, a comparison or a list of them, with each median marked."""
    ax, found = prepared(ax), measurements_in(results)
    for row, each in enumerate(found):
        samples, colour = each.samples_us[:600], COLOURS[row % len(COLOURS)]
        jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(samples))
        ax.plot(samples, row + jitter, ".", color=colour, alpha=0.55, markersize=5)
        ax.vlines(each.median_us, row - 0.3, row + 0.3, color=colour, linewidth=2)
        said = f"median {number(each.median_us)}"
        ax.text(each.median_us, row - 0.33, said, ha="center", size="small")
    ax.set_yticks(range(len(found)), [literal(each.name) for each in found])
    ax.set(ylim=(len(found) - 0.5, -0.7), xscale="log", xlabel="Time (µs, logarithmic)")
    ax.margins(x=0.1)
    plain_ticks(ax.xaxis)
    set_title(ax, found[0].device)
    return ax


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Each candidate's time relative to the first's, with its interval and verdict."""
    ax, frame = prepared(ax), comparison.frame
    # An interval may be endless. It is cut short, but not so that it seems to exclude a tie.
    high = frame.ratio_high.clip(upper=2 * frame.ratio.clip(lower=1))
    errors = [frame.ratio - frame.ratio_low, high - frame.ratio]
    ax.barh(range(len(frame)), frame.ratio, 0.55, xerr=errors, color=COLOURS[0], ecolor=COLOURS[1])
    for row, each in enumerate(frame.itertuples()):
        said = f"{each.ratio:.3g}×, {each.verdict}" if row else "baseline"
        end = high[row], row
        ax.annotate(said, end, (5, 0), textcoords="offset points", va="center", size="small")
    ax.set_yticks(range(len(frame)), [literal(label) for label in frame.label])
    ax.set(ylim=(len(frame) - 0.5, -0.5), xlabel="Time relative to the first (shorter is faster)")
    ax.margins(x=0.25)
    set_title(ax, frame.device[0])
    return ax


def plot_roofline(results: Any, ax: Axes | None = None, *, limits: Ceilings | None = None) -> Axes:
    """Measurements under the device's measured ceilings: of memory, and of the units they use."""
    found = measurements_in(results)
    for timed in found:
        if why := timed.provenance.get("uncounted"):
            raise ArgumentError(
                f"{timed.name} has no place on a roofline. {why} Profile it with flops= and bytes=."
            )
    roof = limits or roof_for(found[0])
    frame = roofline(found, roof).dropna(subset="flops_per_byte")
    if frame.empty:
        raise ArgumentError("A roofline needs measurements made with both flops= and bytes=.")
    ax, bandwidth = prepared(ax), roof.memory_gb_per_s
    peaks = sorted(set(frame.ceiling_gflop_per_s))
    low = min(frame.flops_per_byte.min(), peaks[0] / bandwidth) / 4
    high = max(frame.flops_per_byte.max(), peaks[-1] / bandwidth) * 4
    for peak, dashes in zip(peaks, itertools.cycle(["-", "--", ":", "-."])):
        is_plain = peak in (roof.fp32_gflop_per_s, roof.fp16_gflop_per_s)
        units = "" if is_plain else " on the matrix units"
        label = f"{number(bandwidth)} GB/s, {number(peak)} GFLOP/s{units}"
        corners = [low, peak / bandwidth, high], [low * bandwidth, peak, peak]
        ax.plot(*corners, color="gray", linestyle=dashes, label=label)
    for index, each in enumerate(frame.itertuples()):
        style = {"color": COLOURS[index % 6], "marker": _MARKERS[index % 6], "linestyle": ""}
        label = f"{literal(each.shader)}: {each.percent_of_limit:.0f}% of the limit"
        if each.bound == "neither":
            label += ",\nbound by neither ceiling"
        ax.plot(each.flops_per_byte, each.gflop_per_s, label=label, **style)  # type: ignore[arg-type]
    ax.set(xscale="log", yscale="log", xlabel="Arithmetic intensity (FLOP/byte)", ylabel="GFLOP/s")
    plain_ticks(ax.xaxis, ax.yaxis)
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    pointers = dict.fromkeys(filter(None, frame["note"]))
    set_title(ax, "\n".join([roof.device, *pointers]))
    return ax


def _as_plane(array: Any) -> Any:
    """An array as rows and columns: a line is folded into a square, and further axes stacked."""
    array = np.atleast_1d(array)
    if array.ndim == 1:
        width = 1 << (array.size.bit_length() + 1) // 2
        padded = np.pad(array.astype(np.float32), (0, -array.size % width), constant_values=np.nan)
        return padded.reshape(-1, width)
    return array.reshape(-1, array.shape[-1]) if array.ndim != 3 else array


def _show(ax: Axes, plane: Any, shape: tuple[int, ...], folded: bool, **style: Any) -> Any:
    ax.set(xlabel="Column", ylabel=f"Row ({shape[1]} elements each)" if folded else "Row")
    extent = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    return ax.imshow(plane, aspect="auto", interpolation="nearest", extent=extent, **style)


def plot_output(array: Any, ax: Axes | None = None) -> Axes:
    """An array as an image. One of three or four channels is shown in colour."""
    array = own_values(array)
    ax, plane = prepared(ax), _as_plane(array)
    if plane.ndim == 3 and plane.shape[-1] not in (3, 4):
        plane = plane[..., 0] if plane.shape[-1] < 3 else plane.reshape(-1, plane.shape[-1])
    steps = [-(-side // _MOST_PIXELS) for side in plane.shape[:2]]
    small = plane[:: steps[0], :: steps[1]].astype(np.float64)
    if small.ndim == 3:
        small = np.nan_to_num(small[..., :3], posinf=0, neginf=0)
        small = (small - small.min()) / (np.ptp(small) or 1)
    image = _show(ax, small, plane.shape, np.ndim(array) <= 1, cmap="viridis")
    if small.ndim == 2:
        ax.figure.colorbar(image, ax=ax, label="Value")
    return ax


def plot_mismatches(
    got: Any,
    expected: Any,
    ax: Axes | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> Axes:
    """Where an output is wrong. A pixel is marked if any element under it is."""
    got, expected = own_values(got), own_values(expected)
    got, expected = as_array(got, "got"), widened(as_array(expected, "expected"))
    fits = expected.size == got.size
    expected = expected.reshape(got.shape) if fits else np.broadcast_to(expected, got.shape)
    return mismatch_map(
        mismatches(widened(got), expected, Tolerance(rtol, atol), precision_for(got.dtype)), ax
    )


def mismatch_map(wrong: Any, ax: Axes | None = None) -> Axes:
    """Draw a mask of wrong elements, which has the shape of the output."""
    from matplotlib.colors import ListedColormap

    plane = np.nan_to_num(_as_plane(wrong)) > 0
    small = plane = plane.any(axis=2) if plane.ndim == 3 else plane
    for axis, side in enumerate(plane.shape):
        small = np.logical_or.reduceat(small, range(0, side, -(-side // _MOST_PIXELS)), axis)
    ax, colours = prepared(ax), ListedColormap(["#88888833", COLOURS[4]])
    image = _show(ax, small, plane.shape, wrong.ndim <= 1, cmap=colours, vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax).set_ticks([0.25, 0.75], labels=["right", "wrong"])
    set_title(ax, f"{int(wrong.sum()):,} of {wrong.size:,} elements differ")
    return ax


def plot_timeline(capture: Capture, ax: Axes | None = None) -> Axes:
    """When each of the costliest shaders ran. The other shaders share the last row."""
    ax, frame = prepared(ax), capture.frame.dropna(subset="time_us")
    if frame.empty:
        raise ArgumentError(f"{capture.name} has no timed dispatches to plot.")
    names = list(capture.shaders["shader"])
    shown = names if len(names) <= _TIMELINE_ROWS else names[: _TIMELINE_ROWS - 1]
    rows = [frame[frame["shader"] == name] for name in shown]
    titles = [name if len(name) <= 36 else f"{name[:24]}…{name[-10:]}" for name in shown]
    if len(shown) < len(names):
        rows.append(frame[~frame["shader"].isin(shown)])
        titles.append(f"{len(names) - len(shown)} others")
    whole_ms = (frame["start_us"] + frame["time_us"]).max() / 1000
    for at, row in enumerate(rows):
        spans = _spans(
            row["start_us"].to_numpy() / 1000, row["time_us"].to_numpy() / 1000, whole_ms
        )
        ax.broken_barh(spans, (at - 0.35, 0.7), color=COLOURS[at % len(COLOURS)], linewidth=0.4)
    ax.set_yticks(range(len(rows)), list(map(literal, titles)))
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Time since the first dispatch (ms)")
    set_title(ax, ", ".join(frame["device"].unique()))
    return ax


def _spans(starts: AnyArray, lengths: AnyArray, whole: float) -> list[tuple[float, float]]:
    """The start and length of each bar. Dispatches too close to tell apart share one."""
    order = np.argsort(starts)
    starts, ends = starts[order], np.maximum.accumulate((starts + lengths)[order])
    firsts = np.flatnonzero(np.r_[True, starts[1:] - ends[:-1] > whole / _TIMELINE_STEPS])
    lasts = np.r_[firsts[1:] - 1, len(starts) - 1]
    return list(zip(starts[firsts], ends[lasts] - starts[firsts], strict=True))
