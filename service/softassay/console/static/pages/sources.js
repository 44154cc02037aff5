// Each connection and tag, and what is wrong with it.

import { all, get, path } from "../api.js";
import { badge, empty, h, panel, quality, refill, table } from "../dom.js";
import { clock, counted, figure, NOTHING } from "../format.js";

const TAGS_SHOWN = 200;

const COLUMNS = {
  Vessel: (tag) => tag.vessel,
  Tag: (tag) => tag.tag,
  "#Last value": (tag) => h("span.live", tag.value == null ? NOTHING : `${figure(tag.value, tag.value, 4)} ${tag.unit ?? ""}`),
  At: (tag) => (tag.time ? h("time", clock(tag.time)) : NOTHING),
  Status: (tag) => h("span.live", quality(tag.status)),
  Problem: (tag) => tag.problem,
  Node: (tag) => h("code", tag.node),
};

function summary(source) {
  const all = source.silent === source.vessels;
  const facts = [source.url ?? "Readings pushed over REST", source.security && (source.security === "None" ? "not encrypted" : source.security), counted(source.vessels, "vessel")];
  const notices = [
    ...source.notices,
    source.overflows > 0 && `The server dropped samples ${counted(source.overflows, "time")}. Raise the source's queue in plant.toml.`,
    source.skew_s !== 0 && `The server's clock is ${Math.abs(source.skew_s).toFixed(0)} s ${source.skew_s > 0 ? "ahead of" : "behind"} ours. Its timestamps are corrected.`,
  ];
  return [
    h(".row", h("h2", source.name), h("span.live", source.silent ? badge(all ? "No data" : `No data for ${counted(source.silent, "vessel")}`, "bad") : badge("Data is arriving")),
      h("span.faint", facts.filter(Boolean).join(" · "))),
    source.problem && h("p.error", source.problem),
    notices.filter(Boolean).map((notice) => h("p.notice", notice)),
  ];
}

export async function show(page) {
  const search = h("input", { type: "search", placeholder: "Find a vessel, tag or node", "aria-label": "Find a tag", oninput: () => reload() });
  const parts = (await all("sources")).map((source) => ({
    name: source.name,
    head: h(".stack", summary(source)),
    tags: page.part(() => get(path`sources/${source.name}/tags`, { search: search.value.trim(), limit: TAGS_SHOWN }), ({ items, next }) => [
      table(COLUMNS, items, "No tag matches."),
      next && h("p.faint", `These are the first ${TAGS_SHOWN}, those with a problem on top. Search to find others.`),
    ]),
  }));
  async function reload() {
    parts.forEach((part) => part.tags.reload());
    for (const source of await all("sources").catch(() => [])) {
      const part = parts.find((each) => each.name === source.name);
      if (part) refill(part.head, source, summary);
    }
  }
  page.every(2, reload);
  return [
    h(".row", h("h1.grow", "Sources"), search),
    parts.length ? parts.map((part) => panel(part.head, part.tags)) : empty("plant.toml has no sources. Add one there, then restart the service."),
  ];
}
