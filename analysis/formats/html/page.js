// Adds sorting, linking and the uncore slider to a page that reads well without them.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const isText = header.classList.contains("text");
  const before = header.getAttribute("aria-sort");
  const rising = before ? before === "descending" : isText || header.cellIndex === 0;
  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const rows = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    const key = isText ? cell.textContent : Number(cell.dataset.value);
    return { row, key, unknown: isText ? key === "-" : Number.isNaN(key) };
  });
  rows.sort((a, b) => a.unknown - b.unknown || (rising ? 1 : -1) * compare(a.key, b.key) || 0);
  const scroller = header.closest(".scroll");
  scroller.scrollTop = 0;
  scroller.classList.remove("whole");
  body.replaceChildren();
  for (const { row } of rows) body.append(row);
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

function makeSortable(header) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  header.addEventListener("click", () => sortBy(header));
}

// Laying out thousands of rows takes a second, so the later ones wait for a scroll or a search.
function unfoldOnDemand(scroller) {
  const unfold = () => scroller.classList.add("whole");
  scroller.addEventListener("scroll", () => scroller.scrollTop > scroller.scrollHeight / 2 && unfold());
  addEventListener("keydown", (event) => (event.ctrlKey || event.metaKey) && event.key === "f" && unfold());
}

const marked = {};

// Gives a class to the point, label, row and details of one region, and takes it from the others.
function mark(name, region) {
  if (marked[name] === region) return;
  marked[name] = region;
  for (const element of all(`.${name}`)) element.classList.remove(name);
  for (const element of all(`[data-region="${region}"]`)) element.classList.add(name);
}

const regionOf = (event) => event.target.closest("[data-region]:not(.detail)")?.dataset.region;

function followAddress() {
  const region = /^#region-(\d+)$/.exec(location.hash)?.[1];
  if (!region) return;
  mark("chosen", region);
  document.getElementById(`region-${region}`)?.scrollIntoView({ block: "nearest" });
}

function linkRegions() {
  for (const type of ["pointerover", "focusin"]) {
    document.addEventListener(type, (event) => mark("pointed", regionOf(event)));
  }
  document.addEventListener("click", (event) => {
    const region = regionOf(event);
    if (!region) return;
    mark("chosen", region);
    if (!event.target.closest("svg")) return;
    for (const row of all("tr.chosen")) {
      if (!row.offsetParent) row.closest(".scroll").classList.add("whole");
      row.scrollIntoView({ block: "nearest" });
    }
    document.querySelector(".detail.chosen")?.scrollIntoView({ block: "nearest" });
  });
  addEventListener("hashchange", followAddress);
  if (document.querySelector(".detail")) mark("chosen", 1);
  followAddress();
}

// Labels move with their points, so one may come to cover that of a longer region.
function hideCoveringLabels(plot) {
  const shown = [];
  for (const label of all(".label", plot)) {
    const a = label.querySelector("text").getBoundingClientRect();
    const slack = a.height / 5;
    const covers = shown.some((b) =>
      a.left < b.right && b.left < a.right && a.top + slack < b.bottom && b.top + slack < a.bottom);
    label.classList.toggle("covered", covers);
    if (!covers) shown.push(a);
  }
}

// On logarithmic axes, whatever takes `ratio` times as long moves by a fixed distance.
function shiftPlot(plot, ratioOf) {
  const { xDecade, yDecade } = plot.querySelector("[data-x-decade]").dataset;
  for (const element of all("[data-right], [data-region]", plot)) {
    const { right, region } = element.dataset;
    const decades = Math.log10(ratioOf(right ?? region));
    const shift = right ? `${decades * xDecade} 0` : `0 ${decades * yDecade}`;
    element.setAttribute("transform", `translate(${shift})`);
  }
  for (const label of all("[data-right] text", plot)) {
    label.dataset.uncapped ??= label.textContent;
    const ratio = ratioOf(label.closest("[data-right]").dataset.right);
    label.textContent = label.dataset.uncapped.replace(/ ([\d.]+) /, (whole, gbs) =>
      ratio === 1 ? whole : ` ${Number((gbs / ratio).toPrecision(3))} `);
  }
  hideCoveringLabels(plot);
}

function connectSlider(slider) {
  const { captions, timeRatios } = JSON.parse(slider.dataset.response);
  const input = slider.querySelector("input");
  const show = () => {
    slider.querySelector("output").textContent = captions[input.value];
    input.setAttribute("aria-valuetext", captions[input.value]);
  };
  const move = () => {
    show();
    for (const plot of all(".roofline").filter((each) => each.getClientRects().length)) {
      shiftPlot(plot, (key) => timeRatios[key]?.[input.value] ?? 1);
    }
  };
  // Only the visible plot is moved, so another must catch up when it appears.
  slider.closest(".controls").addEventListener("input", move);
  for (const type of ["resize", "beforeprint"]) addEventListener(type, move);
  slider.hidden = false;
  show();
}

document.documentElement.classList.add("scripted");
addEventListener("DOMContentLoaded", () => {
  all(".sortable thead th").forEach(makeSortable);
  all(".scroll").forEach(unfoldOnDemand);
  all(".slider").forEach(connectSlider);
  linkRegions();
});
