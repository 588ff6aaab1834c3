// The API key. It lasts as long as the tab does.

import { button, field, form, openDialog, submitButton } from "./controls.js";
import { h, prose } from "./dom.js";

const NAME = "wordlattice-key";
let asking = null;

export const apiKey = () => sessionStorage.getItem(NAME);

/** Resolves to whether a key was entered. Requests that are refused together share one dialog. */
export function askForKey(reason = "It is sent to this service only, and forgotten when the tab closes.") {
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
    const dialog = openDialog("API key", form({}, save, h("p", {}, prose(reason)), field("Key", input), actions));
    dialog.addEventListener("close", () => {
      asking = null;
      resolve(dialog.returnValue === "entered");
    });
  });
  return asking;
}
