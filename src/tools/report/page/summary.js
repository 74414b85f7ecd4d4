// The figures at the top of the page, and the findings of check and verify.

const nodeLink = (node, room = 64) => link(shortened(nameOf(node), room), () => reveal(node));
const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);

function showFigures() {
  const { check, run, verify } = report;
  const figure = (label, value, remark, tone = "") =>
    html(
      "div",
      { class: "card figure" },
      faint(label),
      html("strong", { class: tone }, value),
      faint(remark),
    );
  const outcome = (ok) => (ok ? "good" : "bad");
  fill(
    byId("figures"),
    run && [
      figure(
        "Latency, median",
        duration(run.latency_ms.p50),
        `p99 ${duration(run.latency_ms.p99)}, ${counted(run.runs, "run")}`,
      ),
      figure("Throughput", `${rounded(run.samples_per_second)} /s`, "samples, one run at a time"),
      figure(
        "Arithmetic",
        withPrefix(
          sum(kernels, (kernel) => kernel.operations),
          "op",
        ),
        `in ${counted(kernels.length, "kernel")}`,
      ),
      figure(
        "Arena",
        bytes(largest(kernels, (kernel) => kernel.arena_bytes)),
        `and ${bytes(check.weight_bytes)} of weights`,
      ),
    ],
    figure(
      "Check",
      check.ok ? "passes" : "fails",
      counted(check.findings.length, "finding"),
      outcome(check.ok),
    ),
    verify &&
      figure(
        "Verify",
        verify.ok ? "agrees" : "differs",
        `error ${errorText(largest(verify.outputs, (output) => output.error))}`,
        outcome(verify.ok),
      ),
  );
}

const pinRow = ({ pattern, precision, reason }) =>
  html("div", {}, code(pattern), ` to ${precision} `, faint(reason));

function showOutline() {
  const { check, run } = report;
  const ports = (list) =>
    someOf(list, 8, ({ name, type }) => html("div", {}, code(name), " ", faint(type)));
  const opsets = Object.entries(check.opsets).map(
    ([domain, version]) => `${domain || "ai.onnx"} ${version}`,
  );
  fill(
    byId("outline"),
    terms([
      ["inputs", ports(check.inputs)],
      ["outputs", ports(check.outputs)],
      ["nodes", count(check.nodes)],
      ["opsets", opsets.join(", ")],
      ["producer", check.producer],
      ["device", run && `${run.device_name}, in ${run.precision}`],
      ["pinned", run?.pins.length > 0 && someOf(run.pins, 3, pinRow)],
      ["timed on", run && [ports(run.inputs), run.made_up && faint("with made-up values")]],
    ]),
  );
}

function familyOf({ work, tactic }) {
  const family = /^[A-Z]\w*|^copy/.exec(work)?.[0] ?? "elementwise";
  return tactic === "host" ? `${family}, on the host` : family;
}

function showShares() {
  const shares = report.run
    ? [...groupBy(kernels, familyOf)].map(([name, group]) => [
        name,
        sum(group, (kernel) => kernel.ms),
      ])
    : Object.entries(report.check.operators);
  shares.sort((a, b) => b[1] - a[1]);
  const rest = shares.splice(8);
  if (rest.length > 0) shares.push(["the rest", sum(rest, ([, amount]) => amount)]);
  const total = sum(shares, ([, amount]) => amount) || 1;
  fill(byId("shares-title"), report.run ? "Where the time goes" : "Operators");
  fill(
    byId("shares"),
    shares.map(([name, amount]) => [
      html("span", {}, name),
      html("span", { class: "bar", style: `width: ${percent(amount / total)}` }),
      html("span", { class: "number" }, report.run ? duration(amount) : count(amount)),
      html("span", { class: "number faint" }, percent(amount / total)),
    ]),
  );
}

function findingCard(alike, withNodes) {
  const { kind, message, remedy } = alike[0];
  const sites = withNodes ? alike.map((finding) => finding.site).filter(Boolean) : [];
  return html(
    "div",
    { class: "finding" },
    html("p", {}, badge(kind), " ", message),
    someOf(sites, 3, (site) => nodeLink(site)),
    html("p", { class: "faint" }, "Remedy: ", remedy),
  );
}

function showCheck() {
  const { findings, verdict } = report.check;
  const groups = groupBy(findings, ({ kind, message, remedy }) => kind + message + remedy);
  fill(
    byId("check"),
    html("p", {}, `${verdict}.`),
    someOf([...groups.values()], 6, (alike) => findingCard(alike, true)),
  );
}

function showVerification() {
  const { ok, tolerance, outputs, fault } = report.verify;
  const worst = nodes.filter((node) => node.error > 0).sort((a, b) => b.error - a.error);
  const outputRow = ({ ok: agrees, error, name, type, remark }) =>
    html(
      "div",
      { class: "output" },
      html("span", { class: agrees ? "good" : "bad" }, errorText(error)),
      html("span", {}, code(name), " ", faint(type), " ", remark),
    );
  fill(
    byId("verify"),
    html(
      "p",
      {},
      `On the timed inputs, the outputs are ${ok ? "" : "not "}within ${tolerance} of the model as written.`,
    ),
    someOf(outputs, 8, outputRow),
    fault && findingCard([fault], true),
    worst.length > 0 && [
      html("h3", {}, "Largest errors inside"),
      ok &&
        worst[0].error > tolerance &&
        html(
          "p",
          { class: "faint" },
          "They do not reach the outputs, as when near ties are sorted differently.",
        ),
      html(
        "dl",
        {},
        terms(worst.slice(0, 3).map((node) => [errorText(node.error), nodeLink(node)])),
      ),
    ],
  );
}
