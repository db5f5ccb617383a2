"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Sorting and filtering the table.
const rows = all("#runs tbody tr");
const collator = new Intl.Collator("en", { numeric: true });
all("#runs thead th").forEach((head, column) => {
  head.addEventListener("click", () => {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    all("#runs thead th").forEach((other) => other.removeAttribute("aria-sort"));
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const isNumeric = column > 1 && head.nextElementSibling !== null;
    const keyed = rows.map((row) => {
      const text = row.cells[column].textContent;
      return { row, text, number: isNumeric ? parseFloat(text.replace("<", "")) : NaN };
    });
    // A cell with no number goes last either way.
    keyed.sort((a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number || collator.compare(a.text, b.text)));
    const body = document.createElement("tbody");
    document.querySelector("#runs tbody").replaceChildren();
    keyed.forEach(({ row }) => body.append(row));
    document.querySelector("#runs tbody").replaceWith(body);
  });
});
document.querySelector("#filter")?.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  document.querySelector("#matches").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
});

// Hiding a run, from the table or from a legend.
function show(run, isShown) {
  all(`input[data-run="${run}"]`).forEach((box) => (box.checked = isShown));
  all(`g[data-run="${run}"]`).forEach((series) => series.classList.toggle("off", !isShown));
}
all("input[data-run]").forEach((box) => box.addEventListener("change", () => show(box.dataset.run, box.checked)));
all(".legend[data-run]").forEach((entry) => entry.addEventListener("click", () => show(entry.dataset.run, entry.classList.contains("off"))));

// Switching a figure's axis.
for (const figure of all("figure")) {
  const tabs = all("figcaption button", figure);
  tabs.forEach((tab, chosen) =>
    tab.addEventListener("click", () => {
      tabs.forEach((other) => (other.ariaPressed = String(other === tab)));
      all(".view", figure).forEach((view, index) => (view.hidden = index !== chosen));
    }),
  );
}

// Reading off the nearest drawn point. A unit of zero marks a log axis.
function valueAt(scale, pixel) {
  const [from, to, low, high, unit] = scale.split(" ").map(Number);
  const position = low + ((high - low) * (pixel - from)) / (to - from);
  const resolution = Math.ceil(Math.log10(Math.max(Math.abs(position) / (high - low), 1e-3)));
  const value = Number(unit ? (position * unit).toPrecision(Math.min(Math.max(3 + resolution, 1), 15)) : (10 ** position).toPrecision(2));
  return value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e7) ? value.toExponential() : String(value);
}
const readout = document.querySelector("#readout");
for (const view of all(".view")) {
  const plot = view.querySelector(".plot");
  let points;
  const collect = () =>
    all(".series", plot).flatMap((series) => {
      const title = series.querySelector("title");
      const label = title?.textContent ?? "";
      title?.remove();
      const pairs = all(":not(.band) > path", series).flatMap((path) => [...path.getAttribute("d").matchAll(/[ML](-?[\d.]+) (-?[\d.]+)/g)]);
      return pairs.map(([, x, y]) => ({ series, label, x: Number(x), y: Number(y) }));
    });
  view.addEventListener("pointermove", (event) => {
    points ??= collect();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    let [nearest, least] = [null, 30];
    for (const point of points) {
      const distance = Math.hypot(point.x - at.x, point.y - at.y);
      if (distance <= least && !point.series.classList.contains("off")) [nearest, least] = [point, distance];
    }
    readout.hidden = !nearest;
    if (!nearest) return;
    const lines = [nearest.label, `${view.dataset.x} ≈ ${valueAt(plot.dataset.x, nearest.x)}`, `${view.dataset.y} ≈ ${valueAt(plot.dataset.y, nearest.y)}`];
    readout.textContent = lines.filter(Boolean).join("\n");
    readout.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - readout.offsetWidth - 20))}px`;
    readout.style.top = `${event.clientY + 14}px`;
  });
  view.addEventListener("pointerleave", () => (readout.hidden = true));
}
