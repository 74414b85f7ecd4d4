// The ways to colour the graph.

const timeOf = (item) => sum(item.leaves, (node) => node.ms);
const heat = (share) => `color-mix(in srgb, var(--hot) ${Math.round(75 * share)}%, var(--card))`;
const precisionTint = (name) => `color-mix(in srgb, var(--${name}, var(--other)) 45%, var(--card))`;
const swatch = (colour, text) =>
  html("span", {}, html("i", { style: `background: ${colour}` }), text);

/** That of the contractions, if there are any, and not that of the conversions around them. */
function precisionOf(item) {
  const all = item.leaves.flatMap((node) => node.kernels);
  const contractions = all.filter((kernel) => /^(Conv|MatMul|Attention)/.test(kernel.work));
  const floats = all.filter((kernel) => /^(fp|bf)/.test(kernel.precision));
  const telling = [contractions, floats, all].find((list) => list.length > 0) ?? [];
  const names = [...new Set(telling.map((kernel) => kernel.precision))];
  return names.length > 1 ? "mixed" : (names[0] ?? "");
}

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
    return {
      legend: [...new Set(items.map(precisionOf))]
        .filter(Boolean)
        .map((name) => swatch(precisionTint(name), name)),
      paint: (item) => [
        precisionOf(item) ? precisionTint(precisionOf(item)) : null,
        precisionOf(item),
      ],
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
