// Draws one level of the folded graph. Only that level is ever laid out.

const MOST_UNFOLDED = 400;
const MOST_PORTS = 8;
const view = { level: null, selected: null, matches: new Set(), boxes: new Map(), zoom: 1, size: null };

const timeOf = (item) => sum(item.leaves, (node) => node.ms);
const heat = (share) => `color-mix(in srgb, var(--hot) ${Math.round(75 * share)}%, var(--card))`;
const precisionTint = (name) => `color-mix(in srgb, var(--${name}, var(--other)) 45%, var(--card))`;
const swatch = (colour, text) => html("span", {}, html("i", { style: `background: ${colour}` }), text);

/** Each gives, for the items on show, a legend and a function from an item to its colour and figure. */
const colourings = {
  time(items) {
    const most = largest(items, timeOf) || 1;
    return {
      legend: [0.05, 0.3, 1].map((share) => swatch(heat(Math.sqrt(share)), duration(share * most))),
      paint(item) {
        const ms = timeOf(item);
        if (ms > 0) return [heat(Math.sqrt(ms / most)), duration(ms)];
        return [null, item.node?.kernels.length > 0 ? "fused" : ""];
      },
    };
  },
  precision(items) {
    const precisionOf = (item) => {
      const all = [...new Set(item.leaves.flatMap((node) => node.kernels.map((kernel) => kernel.precision)))];
      const floats = all.filter((name) => /^(fp|bf|int8)/.test(name));
      const names = floats.length > 0 ? floats : all;
      return names.length > 1 ? "mixed" : (names[0] ?? "");
    };
    return {
      legend: [...new Set(items.map(precisionOf))].filter(Boolean).map((name) => swatch(precisionTint(name), name)),
      paint: (item) => [precisionOf(item) ? precisionTint(precisionOf(item)) : null, precisionOf(item)],
    };
  },
  error() {
    const tint = (error) => heat(Math.max(0.05, Math.min(1, (Math.log10(error) + 7) / 6)));
    return {
      legend: [1e-6, 1e-4, 1e-2, 1e-1].map((error) => swatch(tint(error), errorText(error))),
      paint(item) {
        const errors = item.leaves.map((node) => node.error).filter((error) => error != null);
        const worst = largest(errors, (error) => error);
        return errors.length > 0 ? [tint(worst), errorText(worst)] : [null, ""];
      },
    };
  },
};

const unfolded = (item) => (item.node || (item.kind === "block" && item.parent) ? [item] : item.children.flatMap(unfolded));
const flatItems = (level) => level.children.flatMap(unfolded);

/** A box for each tensor that crosses the level's edge, or one for them all if they are many. */
function portBoxes(crossing) {
  const all = [...new Set(crossing)];
  const crowd = all.length > MOST_PORTS && { kind: "port", title: counted(all.length, "tensor") };
  return new Map(all.map((tensor) => [tensor, crowd || { kind: "port", title: tensor.name, tensor }]));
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
      if (isResult || tensor.readers.some((reader) => !homes.has(reader))) leaving.push([item, tensor]);
    }
  }
  const [entries, exits] = [entering, leaving].map((list) => portBoxes(list.map(([, tensor]) => tensor)));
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
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 18, ranksep: 26, marginx: 20, marginy: 20 });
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
    if (!graph.hasEdge(keyOf(from), keyOf(to))) graph.setEdge(keyOf(from), keyOf(to), { carried: new Set() });
    graph.edge(keyOf(from), keyOf(to)).carried.add(tensor);
  }
  if (graph.nodeCount() > 100) graph.graph().ranker = "tight-tree"; // the default is far slower
  if (graph.nodeCount() > 0) dagre.layout(graph);
  return graph;
}

function drawEdge({ points, carried }) {
  const at = ({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const bends = points.slice(1, -1).map((point, i) => {
    const next = points[i + 2];
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  const names = [...carried].slice(0, 10).map((tensor) => `${tensor.name} ${tensor.type}`);
  return svg("path", { class: "edge", d: `M${at(points[0])} ${bends.join(" ")} L${at(points.at(-1))}` },
    svg("title", {}, names.join("\n")));
}

function activate(item) {
  if (item.children) return openLevel(item);
  if (item.node) return select(item);
  const outside = (node) => node?.item && !view.level.leaves.includes(node);
  const neighbour = [item.tensor?.maker, ...(item.tensor?.readers ?? [])].find(outside);
  if (neighbour) reveal(neighbour);
}

function drawBox({ item, title, caption, x, y, width, height }) {
  const shape = (shift) => svg("rect", { x: shift, y: shift, width, height, rx: item.kind === "port" ? 20 : 6 });
  const findings = (item.leaves ?? []).flatMap((node) => node.findings.map((finding) => finding.kind));
  const gravest = ["error", "refused", "warning", "slow"].find((kind) => findings.includes(kind));
  const box = svg("g", {
      class: `box ${item.kind}`,
      transform: `translate(${x - width / 2},${y - height / 2})`,
      tabindex: 0,
      role: "button",
      onclick: () => activate(item),
      onkeydown: (event) => event.key === "Enter" && activate(item),
    },
    svg("title", {}, item.node ? nameOf(item.node) : item.title),
    item.children && shape(4),
    shape(0),
    svg("text", { class: "title", x: 12, y: 18 }, title),
    svg("text", { class: "caption", x: 12, y: 33 }, caption),
    svg("text", { class: "amount", x: width - 10, y: 18 }),
    gravest && svg("circle", { class: gravest, r: 6 }, svg("title", {}, gravest)));
  if (item.leaves) view.boxes.set(item, box);
  return box;
}

function paint() {
  const colouring = report.run && colourings[byId("colouring").value]([...view.boxes.keys()]);
  fill(byId("legend"), colouring?.legend);
  for (const [item, box] of view.boxes) {
    const [colour, amount] = colouring?.paint(item) ?? [];
    box.style.setProperty("--fill", colour ?? "var(--card)");
    fill(box.querySelector(".amount"), amount);
    box.classList.toggle("selected", item === view.selected);
    box.classList.toggle("match", item.leaves.some((node) => view.matches.has(node)));
  }
}

function zoomTo(zoom) {
  const viewport = byId("viewport");
  const { clientWidth, clientHeight, scrollLeft, scrollTop } = viewport;
  const growth = (zoom = Math.max(0.03, Math.min(2.5, zoom))) / view.zoom;
  view.zoom = zoom;
  viewport.firstChild.setAttribute("width", view.size.width * zoom);
  viewport.firstChild.setAttribute("height", view.size.height * zoom);
  viewport.scrollTo((scrollLeft + clientWidth / 2) * growth - clientWidth / 2, (scrollTop + clientHeight / 2) * growth - clientHeight / 2);
}

function zoomToFit(least) {
  const { clientWidth, clientHeight } = byId("viewport");
  zoomTo(Math.max(least, Math.min(1, (clientWidth - 20) / view.size.width, (clientHeight - 20) / view.size.height)));
}

function centreOn(box) {
  const viewport = byId("viewport");
  const [inner, outer] = [box, viewport].map((element) => element.getBoundingClientRect());
  viewport.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y + inner.height / 2 - outer.y - outer.height / 2);
}

function showTrail() {
  const trail = [];
  for (let level = view.level; level; level = level.parent) trail.unshift(level);
  fill(byId("trail"), trail.map((level, i) => [i > 0 && faint(" › "), link(shortened(level.title, 36), () => openLevel(level))]));
}

function canUnfold(level) {
  return flatItems(level).length <= MOST_UNFOLDED;
}

function openLevel(level) {
  const checkbox = byId("unfolded");
  checkbox.disabled = !canUnfold(level);
  const items = checkbox.checked && !checkbox.disabled ? flatItems(level) : level.children;
  const graph = layOut(items, findFlows(items));
  const { width = 1, height = 1 } = graph.graph();
  Object.assign(view, { level, selected: null, boxes: new Map(), size: { width, height } });
  const placed = graph.nodes().map((key) => graph.node(key)).sort((a, b) => a.y - b.y);
  const boxes = placed.map(drawBox);
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0,0 L8,4 L0,8 z" }));
  fill(byId("viewport"), svg("svg", { viewBox: `0 0 ${width} ${height}` },
    arrow, graph.edges().map((edge) => drawEdge(graph.edge(edge))), boxes));
  zoomToFit(0.7);
  if (boxes.length > 0) centreOn(boxes[0]);
  showTrail();
  showDetails(level);
  paint();
}

function select(item) {
  view.selected = item;
  showDetails(item);
  paint();
}

/** Opens the level that holds `node`, and selects it. A constant is found at a node that reads it. */
function reveal(node) {
  byId("graph").scrollIntoView({ block: "nearest" });
  const item = node.item ?? node.outputs[0]?.readers.find((reader) => reader.item)?.item;
  if (item) {
    if (!view.boxes.has(item)) openLevel(item.parent);
    select(item);
    centreOn(view.boxes.get(item));
  }
  showDetails({ node });
}

function panByDragging(viewport) {
  viewport.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") viewport.scrollBy(-event.movementX, -event.movementY);
  });
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomTo(view.zoom * (event.deltaY < 0 ? 1.1 : 1 / 1.1));
  });
}

function showGraph() {
  byId("colouring").onchange = paint;
  byId("unfolded").onchange = () => openLevel(view.level);
  byId("zoom-in").onclick = () => zoomTo(view.zoom * 1.25);
  byId("zoom-out").onclick = () => zoomTo(view.zoom / 1.25);
  byId("zoom-fit").onclick = () => zoomToFit(0);
  byId("search").oninput = ({ target }) => {
    view.matches = new Set(search(target.value));
    paint();
  };
  byId("search").onkeydown = ({ key }) => {
    const [first] = view.matches;
    if (key === "Enter" && first) reveal(first);
  };
  panByDragging(byId("viewport"));
  openLevel(foldGraph());
}
