// The report's data, with numbers turned into references in both directions.

const report = JSON.parse(byId("data").textContent);
const { blocks, nodes, tensors } = report.graph;
const kernels = report.run?.profile ?? [];
const kernelTime = sum(kernels, (kernel) => kernel.ms);

const nameOf = (node) => node.name || `${node.op_type} #${node.number}`;

function linkGraph() {
  const resolve = (owner) => {
    owner.inputs = owner.inputs.map((number) => tensors[number]);
    owner.outputs = owner.outputs.map((number) => tensors[number]);
  };
  for (const tensor of tensors) tensor.readers = [];
  for (const block of blocks) {
    resolve(block);
    block.nodes = [];
    block.owner = nodes[block.owner];
    for (const tensor of block.inputs) tensor.inputOf = block;
    for (const tensor of block.outputs) tensor.outputOf = block;
  }
  for (const node of nodes) {
    resolve(node);
    Object.assign(node, {
      block: blocks[node.block],
      blocks: [],
      kernels: [],
      findings: [],
      ms: 0,
    });
    node.block.nodes.push(node);
    // Exporters share a weight through Identity nodes.
    if (node.op_type === "Identity" && node.inputs[0]?.literal && !node.outputs[0]?.outputOf) {
      for (const tensor of node.outputs) tensor.literal = true;
    }
    for (const tensor of node.inputs) tensor.readers.push(node);
    for (const tensor of node.outputs) tensor.maker = node;
  }
  for (const block of blocks) block.owner?.blocks.push(block);
}

/** A kernel's time counts for the node that does most of its work, and not for those fused in. */
function linkKernels() {
  const heavy = /Conv|MatMul|Gemm|Einsum|Attention|Pool|Softmax|Reduce|LayerNorm|TopK|Suppression/;
  kernels.forEach((kernel, order) => {
    kernel.order = order + 1;
    kernel.nodes = kernel.nodes.map((number) => nodes[number]);
    kernel.lead = kernel.nodes.find((node) => heavy.test(node.op_type)) ?? kernel.nodes[0];
    if (kernel.lead) kernel.lead.ms += kernel.ms;
    for (const node of kernel.nodes) node.kernels.push(kernel);
  });
}

function linkFindings() {
  for (const finding of report.check.findings.concat(report.verify?.fault ?? [])) {
    finding.site = nodes[finding.site];
    finding.site?.findings.push(finding);
  }
  // JSON has no infinity.
  for (const output of report.verify?.outputs ?? []) output.error ??= Infinity;
  for (const { site, error } of report.verify?.nodes ?? []) {
    nodes[site].error = Math.max(nodes[site].error ?? 0, error ?? Infinity);
  }
}

linkGraph();
linkKernels();
linkFindings();
