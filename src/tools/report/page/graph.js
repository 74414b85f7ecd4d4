// Draws one level of the folded graph. Only that level is ever laid out.

const MOST_UNFOLDED = 400;
const view = {
  level: null,
  selected: null,
  matches: new Set(),
  boxes: new Map(),
  zoom: 1,
  size: null,
};

const unfolded = (item) =>
  item.node || (item.kind === "block" && item.parent) ? [item] : item.children.flatMap(unfolded);
const flatItems = (level) => level.children.flatMap(unfolded);

function drawEdge({ points, carried }) {
  const at = ({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const bends = points.slice(1, -1).map((point, i) => {
    const next = points[i + 2];
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  const names = [...carried].slice(0, 10).map((tensor) => `${tensor.name} ${tensor.type}`);
  return svg(
    "path",
    { class: "edge", d: `M${at(points[0])} ${bends.join(" ")} L${at(points.at(-1))}` },
    svg("title", {}, names.join("\n")),
  );
}

function activate(item) {
  if (item.children) return openLevel(item);
  if (item.node) return select(item);
  const outside = (node) => node?.item && !view.level.leaves.includes(node);
  const neighbour = [item.tensor?.maker, ...(item.tensor?.readers ?? [])].find(outside);
  if (neighbour) reveal(neighbour);
}

function drawBox({ item, title, caption, x, y, width, height }) {
  const shape = (shift) =>
    svg("rect", { x: shift, y: shift, width, height, rx: item.kind === "port" ? 20 : 6 });
  const findings = (item.leaves ?? []).flatMap((node) =>
    node.findings.map((finding) => finding.kind),
  );
  const gravest = ["error", "refused", "warning", "slow"].find((kind) => findings.includes(kind));
  const box = svg(
    "g",
    {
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
    gravest && svg("circle", { class: gravest, r: 6 }, svg("title", {}, gravest)),
  );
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
    box.classList.toggle(
      "match",
      item.leaves.some((node) => view.matches.has(node)),
    );
  }
}

function zoomTo(zoom) {
  const viewport = byId("viewport");
  const { clientWidth, clientHeight, scrollLeft, scrollTop } = viewport;
  const growth = (zoom = Math.max(0.03, Math.min(2.5, zoom))) / view.zoom;
  view.zoom = zoom;
  viewport.firstChild.setAttribute("width", view.size.width * zoom);
  viewport.firstChild.setAttribute("height", view.size.height * zoom);
  viewport.scrollTo(
    (scrollLeft + clientWidth / 2) * growth - clientWidth / 2,
    (scrollTop + clientHeight / 2) * growth - clientHeight / 2,
  );
}

function zoomToFit(least) {
  const { clientWidth, clientHeight } = byId("viewport");
  zoomTo(
    Math.max(
      least,
      Math.min(1, (clientWidth - 20) / view.size.width, (clientHeight - 20) / view.size.height),
    ),
  );
}

function centreOn(box) {
  const viewport = byId("viewport");
  const [inner, outer] = [box, viewport].map((element) => element.getBoundingClientRect());
  viewport.scrollBy(
    inner.x + inner.width / 2 - outer.x - outer.width / 2,
    inner.y + inner.height / 2 - outer.y - outer.height / 2,
  );
}

function showTrail() {
  const trail = [];
  for (let level = view.level; level; level = level.parent) trail.unshift(level);
  fill(
    byId("trail"),
    trail.map((level, i) => [
      i > 0 && faint(" › "),
      link(shortened(level.title, 36), () => openLevel(level)),
    ]),
  );
}

function openLevel(level) {
  const checkbox = byId("unfolded");
  checkbox.disabled = flatItems(level).length > MOST_UNFOLDED;
  const items = checkbox.checked && !checkbox.disabled ? flatItems(level) : level.children;
  const graph = layOut(items, findFlows(items));
  const { width = 1, height = 1 } = graph.graph();
  Object.assign(view, { level, selected: null, boxes: new Map(), size: { width, height } });
  const placed = graph
    .nodes()
    .map((key) => graph.node(key))
    .sort((a, b) => a.y - b.y);
  const boxes = placed.map(drawBox);
  const arrow = svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 8,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    },
    svg("path", { d: "M0,0 L8,4 L0,8 z" }),
  );
  fill(
    byId("viewport"),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}` },
      arrow,
      graph.edges().map((edge) => drawEdge(graph.edge(edge))),
      boxes,
    ),
  );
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
    if (event.buttons === 1 && event.pointerType === "mouse")
      viewport.scrollBy(-event.movementX, -event.movementY);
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
