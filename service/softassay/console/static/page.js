// One page's life: what it listens to ends when the user leaves it.

import { events } from "./api.js";
import { button, empty, fill, h, refill } from "./dom.js";
import { state } from "./state.js";

/** `work`, never twice at once. A call made meanwhile runs it once more. */
export function serial(work) {
  let running, again;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}

export class Page {
  #leaving = new AbortController();
  signal = this.#leaving.signal;

  leave() {
    this.#leaving.abort();
  }

  on(kind, listener) {
    events.addEventListener(kind, (event) => listener(event.detail), { signal: this.signal });
  }

  /** Now if the plant is known, and after each event of the stream. */
  live(listener) {
    this.on("live", listener);
    if (state.heard) listener({ vessels: [...state.vessels.values()], alarms: state.alarms, first: true });
  }

  every(seconds, work) {
    const timer = setInterval(() => !state.lost && work(), seconds * 1000);
    this.signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** A part of the page that shows what `load` gives, again after anyone changes anything, and on `.reload()`. */
  part(load, render) {
    const node = h(".stack", empty("Loading…"));
    node.reload = serial(async () => {
      try {
        refill(node, await load(), render);
      } catch (error) {
        node.showing = null;
        fill(node, h(".row", h("p.error", { role: "alert" }, error.message), button("Try again", node.reload)));
      }
    });
    this.on("change", node.reload);
    node.reload();
    return node;
  }
}
