// The step that a slow request is at, with a button to stop it.

import { h, patch } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { bar } from "./figures.js";

/** Nothing appears until `show` is given a step. `stop` is false if it cannot be stopped. */
export function slowRequest(stop) {
  const element = h("div.notice.slow", { "aria-live": "off" }); // it changes every second
  const dialog = document.querySelector("dialog[open]");
  const warn = (event) => event.preventDefault();

  function show({ step, done, total }) {
    if (!step) return;
    const amount = total ? `${number(done)} of ${number(total)}` : done ? number(done) : "";
    patch(
      element,
      h(
        "div.progress.small",
        h("span", step, "… ", h("span.muted", amount)),
        total ? bar([[done, "accent"]], total, percent(done / total)) : null,
      ),
      stop && h("button.quiet", { type: "button", onclick: stop }, "Stop"),
    );
    // A dialog covers the rest of the page, and the request goes on after it is closed.
    const place = dialog?.open ? dialog.firstChild : document.getElementById("toasts");
    if (element.parentNode !== place) {
      place.append(element);
      element.scrollIntoView({ block: "nearest" });
    }
    if (stop) addEventListener("beforeunload", warn);
  }

  function end() {
    element.remove();
    removeEventListener("beforeunload", warn);
  }

  return { show, end };
}
