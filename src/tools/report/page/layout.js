// Where the boxes and the arrows of one level go.

const MOST_PORTS = 8;

/** A box for each tensor that crosses the level's edge, or one for them all if they are many. */
function portBoxes(crossing) {
  const all = [...new Set(crossing)];
  const crowd = all.length > MOST_PORTS && { kind: "port", title: counted(all.length, "tensor") };
  return new Map(
    all.map((tensor) => [tensor, crowd || { kind: "port", title: tensor.name, tensor }]),
  );
}

/** The flows between `items`, and between them and the rest of the model: [from, to, tensor]. */
function findFlows(items) {
  const homes = new Map(items.flatMap((item) => item.leaves.map((node) => [node, item])));
  // What a subgraph takes and gives stays within its node, if that is on show.
  const homeOf = (tensor) => homes.get(tensor.maker ?? tensor.inputOf?.owner);
  const inner = [];
  const entering = [];
  const leaving = [];
  for (const [node, item] of homes) {
    const reads = node.inputs.concat(node.blocks.flatMap((block) => block.outputs));
    for (const tensor of reads) {
      const from = homeOf(tensor);
      if (from && from !== item) inner.push([from, item, tensor]);
      if (!from && !tensor.literal) entering.push([item, tensor]);
    }
    for (const tensor of node.outputs) {
      const isResult = tensor.outputOf && !homes.has(tensor.outputOf.owner);
      if (isResult || tensor.readers.some((reader) => !homes.has(reader)))
        leaving.push([item, tensor]);
    }
  }
  const [entries, exits] = [entering, leaving].map((list) =>
    portBoxes(list.map(([, tensor]) => tensor)),
  );
  return inner.concat(
    entering.map(([item, tensor]) => [entries.get(tensor), item, tensor]),
    leaving.map(([item, tensor]) => [item, exits.get(tensor), tensor]),
  );
}

function captionOf(item) {
  if (item.kind === "port") return item.tensor?.type ?? "";
  if (item.children) return counted(item.leaves.length, "node");
  return item.node.outputs[0]?.type ?? "";
}

function layOut(items, flows) {
  const graph = new dagre.graphlib.Graph().setGraph({
    nodesep: 18,
    ranksep: 26,
    marginx: 20,
    marginy: 20,
  });
  const keys = new Map();
  const keyOf = (item) => {
    if (!keys.has(item)) {
      const title = shortened(printable(item.title), 36) + (item.times ? `  × ${item.times}` : "");
      const caption = shortened(printable(captionOf(item)), 34);
      const room = item.kind === "port" || !report.run ? 0 : 56;
      const width = Math.max(7.6 * title.length + room, 6.2 * caption.length, 70) + 24;
      keys.set(item, `item ${keys.size}`);
      graph.setNode(keys.get(item), { item, title, caption, width, height: 42 });
    }
    return keys.get(item);
  };
  items.forEach(keyOf);
  for (const [from, to, tensor] of flows) {
    if (!graph.hasEdge(keyOf(from), keyOf(to)))
      graph.setEdge(keyOf(from), keyOf(to), { carried: new Set() });
    graph.edge(keyOf(from), keyOf(to)).carried.add(tensor);
  }
  if (graph.nodeCount() > 100) graph.graph().ranker = "tight-tree"; // the default is far slower
  if (graph.nodeCount() > 0) dagre.layout(graph);
  return graph;
}
