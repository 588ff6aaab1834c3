// The API key. It lasts as long as the tab does.

import { button, field, form, notice, openDialog, submitButton } from "./controls.js";
import { h } from "./dom.js";

const NAME = "wordlattice-key";
const KEPT = "It is sent to this service only, and forgotten when the tab closes.";
const listeners = [];
let asking = null;

export const apiKey = () => sessionStorage.getItem(NAME);

/** Calls back whenever a key has been entered. */
export const onKey = (listener) => listeners.push(listener);

/**
 * Resolves to whether a key was entered. `why` is "missing" or "wrong", if a request was refused.
 * Requests that are refused together share one dialog.
 */
export function askForKey(why) {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", autocomplete: "off", required: true, pattern: "[ -~]+" });
    const save = () => {
      sessionStorage.setItem(NAME, input.value.trim());
      dialog.close("entered");
    };
    const forget = () => {
      sessionStorage.removeItem(NAME);
      dialog.close();
    };
    const actions = h(
      "div",
      { class: "actions" },
      apiKey() !== null && button("Forget the key", null, forget),
      button("Cancel", null, () => dialog.close()),
      submitButton("Use this key"),
    );
    const reason =
      why === "wrong"
        ? notice("error", "That key wasn't accepted.", "Check it, or ask whoever runs this service for another.")
        : h("p", {}, why && "This service needs a key, which whoever runs it can give you. ", KEPT);
    const dialog = openDialog("API key", form({}, save, reason, field("Key", input), actions));
    dialog.addEventListener("close", () => {
      asking = null;
      resolve(dialog.returnValue === "entered");
      if (dialog.returnValue === "entered") for (const listener of listeners) listener();
    });
  });
  return asking;
}
