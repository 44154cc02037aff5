// Each connection and tag, and what is wrong with it.

import { get, getAll, path } from "../api.js";
import { badge, emptyNote, h, panel, qualityBadge, table, updateContent } from "../dom.js";
import { formatClock, formatNumber, NO_VALUE, pluralise, timeElement } from "../format.js";
import { plantFilePanel } from "./plant-file.js";

const MAX_TAGS = 200;

const COLUMNS = {
  Vessel: (tag) => tag.vessel,
  Tag: (tag) => tag.tag,
  "#Last value": (tag) =>
    h("span.live", tag.value == null ? NO_VALUE : `${formatNumber(tag.value, tag.value, 4)} ${tag.unit ?? ""}`),
  Time: (tag) => (tag.time ? h("time", formatClock(tag.time)) : NO_VALUE),
  Status: (tag) => h("span.live", qualityBadge(tag.status)),
  Problem: (tag) => tag.problem,
  Node: (tag) => h("code", tag.node),
};
const COLUMNS_WITH_CLOCK = { ...COLUMNS, "Own clock": (tag) => formatOffset(tag.offset_s) };

function formatOffset(seconds) {
  if (seconds == null) return null;
  const size = Math.abs(seconds);
  const span = size < 120 ? `${size.toFixed(0)} s` : `${(size / 60).toFixed(0)} min`;
  return `${span} ${seconds > 0 ? "ahead" : "behind"}`;
}

function dataBadge({ silent, vessels }) {
  if (!silent) return badge("Data is arriving");
  return badge(silent === vessels ? "No data" : `No data for ${pluralise(silent, "vessel")}`, "bad");
}

function summary(source) {
  const security = source.security === "None" ? "not encrypted" : source.security;
  const facts = [source.url ?? "Readings pushed over REST", security, pluralise(source.vessels, "vessel")];
  const skew = `${Math.abs(source.skew_s).toFixed(0)} s ${source.skew_s > 0 ? "ahead of" : "behind"}`;
  const notices = [
    ...source.notices,
    source.overflows > 0 &&
      `The server dropped samples ${pluralise(source.overflows, "time")}. ` +
        "Ask an administrator to lengthen the source's queue.",
    source.skew_s !== 0 && `The server's clock is ${skew} the service's. Its timestamps are corrected.`,
  ];
  return [
    h(
      ".row",
      h("h2", source.name),
      h("span.live", dataBadge(source)),
      h("span.faint", facts.filter(Boolean).join(" · ")),
      source.last_reading && h("span.faint.live", "Last reading ", timeElement(source.last_reading)),
    ),
    source.problem && h("p.error", source.problem),
    notices.filter(Boolean).map((notice) => h("p.notice", notice)),
  ];
}

export async function show(page) {
  const search = h("input", {
    type: "search",
    placeholder: "Find a vessel, tag or node",
    "aria-label": "Find a tag",
    oninput: () => reload(),
  });
  const parts = (await getAll("sources")).map((source) => ({
    name: source.name,
    head: h(".stack", summary(source)),
    tags: page.part(
      () => get(path`sources/${source.name}/tags`, { search: search.value.trim(), limit: MAX_TAGS }),
      ({ items, next }) => [
        table(items.some((tag) => tag.offset_s != null) ? COLUMNS_WITH_CLOCK : COLUMNS, items, "No tag matches."),
        next && h("p.faint", `These are the first ${MAX_TAGS}, those with a problem on top. Search to find others.`),
      ],
    ),
  }));
  async function reload() {
    for (const part of parts) part.tags.reload();
    for (const source of await getAll("sources").catch(() => [])) {
      const part = parts.find((each) => each.name === source.name);
      if (part) updateContent(part.head, source, summary);
    }
  }
  page.every(2, reload);
  return [
    h(".row", h("h1.grow", "Sources"), search),
    plantFilePanel(page),
    parts.length
      ? parts.map((part) => panel(part.head, part.tags))
      : emptyNote("The plant has no sources. An administrator adds them on the server."),
  ];
}
