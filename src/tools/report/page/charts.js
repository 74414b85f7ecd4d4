// The roofline, and memory over time.

const PLOT = { left: 70, right: 610, top: 14, bottom: 300, width: 630, height: 344 };

/** An axis has the place of each value, and the values that get a line. */
function logAxis(least, most, start, end) {
  const low = Math.floor(Math.log10(least));
  const high = Math.max(low + 1, Math.ceil(Math.log10(most)));
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return {
    ticks,
    at: (value) => start + ((end - start) * (Math.log10(value) - low)) / (high - low),
  };
}

function linearAxis(most, start, end) {
  most ||= 1;
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => most / size <= 6);
  const ticks = Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
  return { ticks, at: (value) => start + ((end - start) * value) / most };
}

function plot(x, y, { wordX, wordY, title }, ...marks) {
  const { left, right, top, bottom, width, height } = PLOT;
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img" },
    x.ticks.map((tick) => [
      svg("line", { x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }),
      svg("text", { x: x.at(tick), y: bottom + 17, "text-anchor": "middle" }, wordX(tick)),
    ]),
    y.ticks.map((tick) => [
      svg("line", { x1: left, x2: right, y1: y.at(tick), y2: y.at(tick) }),
      svg("text", { x: left - 7, y: y.at(tick) + 4, "text-anchor": "end" }, wordY(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 5, "text-anchor": "middle" }, title),
    marks,
  );
}

/** A shape that names its kernel, and leads to it in the graph. */
function kernelMark(tag, attributes, kernel, remark) {
  const name = kernel.lead ? `\n${nameOf(kernel.lead)}` : "";
  return svg(
    tag,
    { ...attributes, onclick: () => kernel.lead && reveal(kernel.lead) },
    svg("title", {}, `${kernel.work}: ${duration(kernel.ms)}, ${remark}${name}`),
  );
}

function showRoofline() {
  const {
    peak_operations_per_second: peak,
    peak_int8_operations_per_second: int8Peak,
    peak_bytes_per_second: bandwidth,
  } = report.run;
  const highest = Math.max(peak, int8Peak ?? 0);
  const peakOf = (kernel) => (kernel.precision === "int8" && int8Peak) || peak;
  const intensity = (kernel) => kernel.operations / kernel.bytes;
  const rate = (kernel) => perSecond(kernel, kernel.operations);
  // The least of kernels would stretch the axes over nothing of interest.
  const shown = kernels
    .filter((kernel) => rate(kernel) > 0 && kernel.ms >= kernelTime / 2000)
    .sort((a, b) => b.ms - a.ms);
  const intensities = [peak / bandwidth / 10, (2 * highest) / bandwidth, ...shown.map(intensity)];
  const x = logAxis(Math.min(...intensities), Math.max(...intensities), PLOT.left, PLOT.right);
  const rates = [x.ticks[0] * bandwidth, highest * 1.3, ...shown.map(rate)];
  const y = logAxis(Math.min(...rates), Math.max(...rates), PLOT.bottom, PLOT.top);
  const roof = (top, dashes) => {
    const corners = [x.ticks[0], top / bandwidth, x.ticks.at(-1)];
    const points = corners.map((at) => `${x.at(at)},${y.at(Math.min(top, at * bandwidth))}`);
    return svg("polyline", { class: "roof", points: points.join(" "), "stroke-dasharray": dashes });
  };
  const dot = (kernel) => {
    const attributes = {
      class: intensity(kernel) * bandwidth < peakOf(kernel) ? "dot by-memory" : "dot",
      cx: x.at(intensity(kernel)),
      cy: y.at(rate(kernel)),
      r: 2.5 + 9 * Math.sqrt(kernel.ms / shown[0].ms),
    };
    return kernelMark("circle", attributes, kernel, withPrefix(rate(kernel), "op/s"));
  };
  const labels = {
    wordX: rounded,
    wordY: (tick) => withPrefix(tick, "op/s"),
    title: "operations per byte",
  };
  fill(
    byId("roofline"),
    plot(x, y, labels, roof(peak), int8Peak && roof(int8Peak, "5 4"), shown.map(dot)),
    html(
      "p",
      { class: "legend" },
      swatch("var(--accent)", "limited by arithmetic"),
      swatch("var(--hot)", "limited by memory"),
    ),
    html(
      "p",
      { class: "faint" },
      `A larger dot takes longer. The roof was measured on this device: ${withPrefix(peak, "op/s")} `,
      int8Peak && `(dashed, ${withPrefix(int8Peak, "op/s")} in int8) `,
      `in a large matrix product, and ${withPrefix(bandwidth, "B/s")} in a pass over a large tensor. `,
      "A kernel can rise above it by working from a cache, or by saving arithmetic as Winograd's ",
      "convolution does.",
    ),
  );
}

function showMemory() {
  const arena = largest(kernels, (kernel) => kernel.arena_bytes);
  const x = linearAxis(kernelTime, PLOT.left, PLOT.right);
  const y = linearAxis(arena * 1.1 || 10, PLOT.bottom, PLOT.top);
  let clock = 0;
  const bar = (kernel) => {
    const [start, end] = [x.at(clock), x.at((clock += kernel.ms))];
    const top = y.at(kernel.live_bytes);
    return kernelMark(
      "rect",
      { class: "span", x: start, y: top, width: end - start, height: PLOT.bottom - top },
      kernel,
      `${bytes(kernel.live_bytes)} in use`,
    );
  };
  const { peak_host_bytes: host, peak_device_bytes: device } = report.run;
  fill(
    byId("memory"),
    plot(
      x,
      y,
      {
        wordX: (tick) => (tick > 0 ? duration(tick) : "0"),
        wordY: bytes,
        title: "time into a run",
      },
      kernels.map(bar),
      svg("polyline", {
        class: "roof",
        points: `${PLOT.left},${y.at(arena)} ${PLOT.right},${y.at(arena)}`,
      }),
    ),
    html(
      "p",
      { class: "legend" },
      swatch("var(--accent)", "in use"),
      swatch("var(--ink)", `the arena, ${bytes(arena)}`),
    ),
    html(
      "p",
      { class: "faint" },
      "The arena holds the values between kernels and their scratch memory, but not the weights, nor what enters or ",
      `leaves a stretch of device work. The process that wrote this page had peaked at ${bytes(host)}`,
      device != null && `, and ${bytes(device)} on the GPU`,
      ".",
    ),
  );
}
