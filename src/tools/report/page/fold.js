// Folds the graph into a tree whose every level is small enough to lay out and to take in.
//
// An item is a node, or a fold of other items. `leaves` are all the nodes under it.

const ROOMY = 16; // a level with no more items than this is left as it is
const CROWDED = 200; // and one with more than this is cut into parts

const isShown = (node) =>
  node.findings.length > 0 || !node.outputs.every((tensor) => tensor.literal && !tensor.outputOf);

function fold(kind, title, children) {
  return { kind, title, children, leaves: children.flatMap((child) => child.leaves) };
}

/** Gives each distinct text a small number. */
const numbered = ((numbers) => (text) => {
  if (!numbers.has(text)) numbers.set(text, numbers.size);
  return numbers.get(text);
})(new Map());

/** Nodes of one lineage do the same to inputs that were made in the same way. */
function traceLineages() {
  for (const node of nodes) {
    const sources = node.inputs.map((tensor) =>
      tensor.literal ? "" : (tensor.maker?.lineage ?? "input"),
    );
    node.lineage = numbered(`${node.op_type}(${sources})`);
  }
}

const describeBy = (item, key) =>
  numbered(
    item.leaves
      .map((node) => node[key])
      .sort()
      .join(),
  );

/** Exporters name nodes by the modules around them. A node without such a name joins a neighbour. */
function findScopes(shown) {
  for (const node of shown) {
    const parts = node.name.split("/").filter(Boolean);
    if (parts.length > 1 || node.name.startsWith("/")) node.scope = parts.slice(0, -1);
  }
  const mostlyNamed = shown.filter((node) => node.name).length > 0.75 * shown.length;
  const adopt = (node, neighbours) => {
    if (!node.name && !mostlyNamed) return;
    node.scope ??= neighbours.find((other) => other?.block === node.block && other.scope)?.scope;
  };
  for (const node of [...shown].reverse())
    adopt(
      node,
      node.outputs.flatMap((tensor) => tensor.readers),
    );
  for (const node of shown)
    adopt(
      node,
      node.inputs.map((tensor) => tensor.maker),
    );
}

function foldScopes(items, depth) {
  const total = sum(items, (item) => item.leaves.length);
  if (items.length <= ROOMY) return items;
  return [...groupBy(items, (item) => item.node.scope?.[depth] ?? item)].flatMap(
    ([name, members]) => {
      if (typeof name !== "string" || members.length < 4) return members;
      const children = foldScopes(members, depth + 1);
      // A scope around nearly everything hides all and tells nothing.
      if (sum(members, (item) => item.leaves.length) > 0.95 * total) return children;
      return [fold("scope", name, foldLevel(children))];
    },
  );
}

/** Side by side, as in the work that a detector does for each class. */
function foldTwins(items) {
  return [...groupBy(items, (item) => describeBy(item, "lineage")).values()].flatMap((twins) =>
    twins.length < 4
      ? twins
      : [{ ...fold("repeat", twins[0].title, foldParts(twins)), times: twins.length }],
  );
}

/** The run of repeats from `start` on that covers the most items. */
function longestRun(shapes, start) {
  let best = { period: 1, times: 1 };
  for (let period = 1; period <= 400 && start + 2 * period <= shapes.length; period++) {
    let end = start + period;
    while (end < shapes.length && shapes[end] === shapes[end - period]) end++;
    const times = Math.floor((end - start) / period);
    if (times > 1 && times * period > best.times * best.period) best = { period, times };
  }
  return best;
}

const spanOf = (items) => `${items[0].title} … ${items.at(-1).title}`;

/** One after another, as the blocks of a transformer are. */
function foldRuns(items) {
  const shapes = items.map((item) => describeBy(item, "op_type"));
  const folded = [];
  for (let start = 0; start < items.length; ) {
    const { period, times } = longestRun(shapes, start);
    const run = items.slice(start, start + period * times);
    if (
      times < 3 ||
      sum(run, (item) => item.leaves.length) < 8 ||
      (period === 1 && run.length === items.length)
    ) {
      folded.push(items[start++]);
      continue;
    }
    const units = Array.from({ length: times }, (_, i) =>
      run.slice(i * period, (i + 1) * period),
    ).map((unit) => (period === 1 ? unit[0] : fold("part", spanOf(unit), foldLevel(unit))));
    const title = period > 1 || units[0].title === units[1].title ? units[0].title : spanOf(units);
    folded.push({ ...fold("repeat", title, foldParts(units)), times });
    start += run.length;
  }
  return folded;
}

function foldParts(items) {
  if (items.length <= CROWDED) return items;
  const size = Math.ceil(items.length / Math.ceil(items.length / (CROWDED / 2)));
  const parts = [];
  for (let start = 0; start < items.length; start += size) {
    parts.push(fold("part", `part ${parts.length + 1}`, items.slice(start, start + size)));
  }
  return foldParts(parts);
}

function foldLevel(items) {
  if (items.length > ROOMY) items = foldTwins(items);
  if (items.length > ROOMY || items.some((item) => item.children)) items = foldRuns(items);
  return foldParts(items);
}

function foldNode(node) {
  const item = { kind: "node", title: node.op_type, node, leaves: [node] };
  const inner = node.blocks.map(foldBlock);
  if (inner.length > 0) {
    item.children = inner.length > 1 ? inner : inner[0].children;
    item.leaves = item.leaves.concat(inner.flatMap((block) => block.leaves));
  }
  return (node.item = item);
}

function foldBlock(block) {
  const shown = block.nodes.filter(isShown);
  findScopes(shown);
  const title = block.owner ? block.attribute || "function" : report.title;
  return fold("block", title, foldLevel(foldScopes(shown.map(foldNode), 0)));
}

function adoptChildren(item) {
  for (const child of item.children ?? []) adoptChildren(Object.assign(child, { parent: item }));
  return item;
}

function foldGraph() {
  traceLineages();
  return adoptChildren(foldBlock(blocks[0]));
}
