// The panel beside the graph: what was found by a search, and all about what is selected.

function operatorLink(node) {
  const name = shortened(node.name || `#${node.number}`, Math.max(12, 38 - node.op_type.length));
  return link([node.op_type, " ", faint(name)], () => reveal(node));
}

function tensorRow(tensor, neighbours) {
  const others = neighbours.filter((node) => node?.item);
  return html(
    "div",
    { class: "tensor" },
    code(tensor.name),
    " ",
    faint(tensor.type),
    tensor.values != null && code(" = ", tensor.values),
    someOf(others, 3, operatorLink),
  );
}

function kernelRow(kernel) {
  return html(
    "div",
    {},
    code(kernel.work),
    " ",
    duration(kernel.ms),
    " ",
    faint([kernel.tactic, kernel.precision, kernel.layout].filter(Boolean).join(", ")),
  );
}

function nodeDetails(node) {
  const part = (title, rows) => rows.length > 0 && [html("h3", {}, title), rows];
  const attributes = Object.entries(node.attributes);
  return [
    html("h2", {}, node.op_type),
    html("p", { class: "name" }, code(nameOf(node))),
    node.findings.map((finding) => findingCard([finding], false)),
    part("Kernels", node.kernels.map(kernelRow)),
    report.run &&
      node.kernels.length === 0 &&
      node.blocks.length === 0 &&
      html(
        "p",
        { class: "faint" },
        "No kernel ran for it: it was folded away, is a view, or was not reached.",
      ),
    node.error != null && part("Error", [errorText(node.error)]),
    attributes.length > 0 && part("Attributes", [html("dl", {}, terms(attributes))]),
    part(
      "Inputs",
      node.inputs.map((tensor) => tensorRow(tensor, [tensor.maker])),
    ),
    part(
      "Outputs",
      node.outputs.map((tensor) => tensorRow(tensor, tensor.readers)),
    ),
  ];
}

function foldDetails(item) {
  const operators = [...groupBy(item.leaves, (node) => node.op_type)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const slowest = item.leaves
    .filter((node) => node.ms > 0)
    .sort((a, b) => b.ms - a.ms)
    .slice(0, 6);
  return [
    html("h2", {}, item.title),
    html("p", {}, counted(item.leaves.length, "node"), report.run && `, ${duration(timeOf(item))}`),
    html(
      "p",
      { class: "faint" },
      "Click a box with a double edge to open it, and a node for its details. Constants are shown with the nodes that read them.",
    ),
    slowest.length > 0 && [
      html("h3", {}, "Slowest"),
      html("dl", {}, terms(slowest.map((node) => [duration(node.ms), nodeLink(node, 30)]))),
    ],
    html("h3", {}, "Operators"),
    html("p", {}, operators.map(([name, group]) => `${count(group.length)} ${name}`).join(", ")),
  ];
}

function showDetails(item) {
  fill(byId("details"), item.node ? nodeDetails(item.node) : foldDetails(item));
}

/** The nodes whose name, operator or outputs hold every word of `query`. */
function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matches =
    words.length === 0
      ? []
      : nodes.filter((node) => {
          node.words ??= [node.name, node.op_type, ...node.outputs.map((tensor) => tensor.name)]
            .join(" ")
            .toLowerCase();
          return words.every((word) => node.words.includes(word));
        });
  fill(
    byId("matches"),
    words.length > 0 && [
      html("h3", {}, `${counted(matches.length, "node")} found`),
      someOf(matches, 50, operatorLink),
    ],
  );
  return matches;
}
