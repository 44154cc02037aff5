// The lifetime of a page: its listeners and timers end when the user leaves it.

import { events } from "./api.js";
import { button, emptyNote, h, setContent, updateContent } from "./dom.js";
import { state } from "./state.js";

/** Wrap `work` so that it never runs twice at once. A call made while it runs makes it run once more afterwards. */
export function oneAtATime(work) {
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

/** Owns the listeners and timers of the page that is shown. */
export class Page {
  #leaving = new AbortController();
  signal = this.#leaving.signal;

  leave() {
    this.#leaving.abort();
  }

  on(kind, listener) {
    events.addEventListener(kind, (event) => listener(event.detail), { signal: this.signal });
  }

  /** Call `listener` after each message of the stream, and at once if the plant's state is already known. */
  onLive(listener) {
    this.on("live", listener);
    if (state.lastMessageAt) listener({ vessels: [...state.vessels.values()], alarms: state.alarms, first: true });
  }

  /** Repeat `work` while the service is connected. */
  every(seconds, work) {
    // The user may have left while the page was loading, and then nothing would stop the timer.
    if (this.signal.aborted) return;
    const timer = setInterval(() => !state.disconnected && work(), seconds * 1000);
    this.signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** A part of the page that renders what `load` returns. It reloads after any change, and on `.reload()`. */
  part(load, render) {
    const node = h(".stack", emptyNote("Loading…"));
    node.reload = oneAtATime(async () => {
      try {
        updateContent(node, await load(), render);
      } catch (error) {
        node.renderedData = null;
        setContent(node, h(".row", h("p.error", { role: "alert" }, error.message), button("Try again", node.reload)));
      }
    });
    this.on("change", node.reload);
    node.reload();
    return node;
  }
}
