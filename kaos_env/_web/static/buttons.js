// Buttons, and the keys that press them.

import { fill, html } from "kaos/dom.js";

/** @type {Record<string, string>} */
const KEY_LABELS = { ArrowLeft: "←", ArrowRight: "→", PageUp: "PgUp", PageDown: "PgDn" };

/** A button that a key can press too, while it is visible and enabled. */
export class Button {
  /**
   * @param {string} classes
   * @param {string} keys Keys such as `A` or `Shift+1`, separated by spaces. The first is shown.
   * @param {() => void} onPress
   * @param {import("kaos/dom.js").Child[]} content
   */
  constructor(classes, keys, onPress, ...content) {
    const [key] = keys.split(" ");
    this.content = html("span", "content", ...content);
    this.element = html(
      "button",
      { type: "button", class: classes, "aria-keyshortcuts": keys },
      this.content,
      key && html("kbd", { "aria-hidden": "true" }, KEY_LABELS[key] ?? key.replace("Shift+", "⇧")),
    );
    this.element.addEventListener("click", onPress);
  }

  /**
   * Change the button in place. Replacing it would lose the focus, and any tap in progress.
   * @param {{shown?: boolean, enabled?: boolean, pressed?: boolean, label?: string}} state
   * @param {import("kaos/dom.js").Child[]} content The new content, if it changes.
   */
  set({ shown = true, enabled = true, pressed, label }, ...content) {
    this.element.hidden = !shown;
    this.element.disabled = !enabled;
    if (pressed !== undefined) this.element.setAttribute("aria-pressed", String(pressed));
    if (label) this.element.setAttribute("aria-label", label);
    if (content.length) fill(this.content, ...content);
    return this;
  }
}

/** @param {KeyboardEvent} event */
function keyName(event) {
  const digit = /^Digit(\d)$/.exec(event.code)?.[1];
  if (digit) return event.shiftKey ? `Shift+${digit}` : digit;
  if (event.key === " ") return "Space";
  return event.key.length === 1 ? event.key.toUpperCase() : event.key;
}

/**
 * Return whether the focused element needs this key for itself.
 * @param {string} key
 */
function isTakenByFocus(key) {
  const focused = document.activeElement;
  if (focused?.matches("input[type=text], select, dialog, dialog *")) return true;
  return (key === "Space" || key === "Enter") && focused?.matches("button, a, summary");
}

document.addEventListener("keydown", (event) => {
  const key = keyName(event);
  if (event.ctrlKey || event.metaKey || event.altKey || isTakenByFocus(key)) return;
  const button = [...document.querySelectorAll("button")].find(
    (each) =>
      each.getAttribute("aria-keyshortcuts")?.split(" ").includes(key) &&
      !each.disabled &&
      each.getClientRects().length,
  );
  if (!button) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) button.click();
});

// A clicked control would keep the focus, and take the space bar for itself.
document.addEventListener("click", ({ detail, target }) => {
  const isFromPointer = detail > 0;
  if (isFromPointer && target instanceof HTMLElement && target.matches("button, a")) target.blur();
});
