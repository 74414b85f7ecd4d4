// The table of kernels.

const perSecond = (kernel, amount) => (kernel.ms > 0 ? (amount / kernel.ms) * 1e3 : 0);
const unlessZero = (word) => (value) => (value > 0 ? word(value) : "");

/** `word` turns a number into its cell. Columns without one hold text. */
const columns = [
  { title: "#", value: (kernel) => kernel.order, word: count, ascends: true },
  { title: "time", value: (kernel) => kernel.ms, word: duration },
  { title: "share", value: (kernel) => kernel.ms / (kernelTime || 1), word: percent },
  { title: "work", value: (kernel) => kernel.work },
  { title: "tactic", value: (kernel) => kernel.tactic },
  { title: "precision", value: (kernel) => kernel.precision },
  { title: "layout", value: (kernel) => kernel.layout },
  { title: "result", value: (kernel) => kernel.result },
  {
    title: "arithmetic",
    value: (kernel) => perSecond(kernel, kernel.operations),
    word: unlessZero((rate) => withPrefix(rate, "op/s")),
  },
  {
    title: "traffic",
    value: (kernel) => perSecond(kernel, kernel.bytes),
    word: unlessZero((rate) => withPrefix(rate, "B/s")),
  },
  { title: "ONNX nodes", value: (kernel) => kernel.nodes.map(nameOf).join(" "), cell: nodesCell },
];
const sorting = { column: columns[1], ascending: false };

function nodesCell({ lead, nodes: all }) {
  return lead && [nodeLink(lead, 34), all.length > 1 && faint(` +${all.length - 1}`)];
}

function sortBy(column) {
  sorting.ascending =
    column === sorting.column ? !sorting.ascending : Boolean(column.ascends || !column.word);
  sorting.column = column;
  drawKernels();
}

function kernelTableRow(kernel) {
  return html(
    "tr",
    {},
    columns.map(({ value, word, cell }) =>
      html(
        "td",
        word ? { class: "number" } : { title: value(kernel) },
        cell?.(kernel) ?? word?.(value(kernel)) ?? value(kernel),
      ),
    ),
  );
}

function drawKernels(most = 100) {
  const query = byId("kernel-filter").value.trim().toLowerCase();
  const shown = kernels.filter((kernel) =>
    columns.some(({ value, word }) => !word && value(kernel).toLowerCase().includes(query)),
  );
  const { column, ascending } = sorting;
  const compare = column.word
    ? (a, b) => a - b
    : new Intl.Collator("en", { numeric: true }).compare;
  shown.sort((a, b) => (ascending ? 1 : -1) * compare(column.value(a), column.value(b)));
  const heading = (each) =>
    html(
      "th",
      {
        class: each.word && "number",
        "aria-sort": each === column ? (ascending ? "ascending" : "descending") : null,
      },
      link(each.title, () => sortBy(each)),
    );
  const more = link(`show all ${count(shown.length)}`, () => drawKernels(Infinity));
  fill(
    byId("kernel-table"),
    html("thead", {}, html("tr", {}, columns.map(heading))),
    html("tbody", {}, shown.slice(0, most).map(kernelTableRow)),
    shown.length > most &&
      html("tfoot", {}, html("tr", {}, html("td", { colspan: columns.length }, more))),
  );
  fill(
    byId("kernel-count"),
    `${counted(shown.length, "kernel")}, ${duration(sum(shown, (kernel) => kernel.ms))} in all, each timed alone`,
  );
}

function showKernels() {
  byId("kernel-filter").oninput = () => drawKernels();
  drawKernels();
}
