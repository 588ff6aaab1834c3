// Which work each tab has under way. It is in localStorage, which is written at once, so a reload can't come between.

const [PREFIX, TAB_NAME] = ["wordlattice-queue", "wordlattice-tab"];
const DAY_MS = 86_400_000;

export const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

const TAB = sessionStorage.getItem(TAB_NAME) ?? newId();
sessionStorage.setItem(TAB_NAME, TAB);
navigator.locks?.request(TAB, { mode: "shared" }, () => new Promise(() => {})); // held while the tab is open

/** Whether a later tab can tell that this one has closed. Browsers have locks only on localhost and over HTTPS. */
export const CAN_BE_TAKEN_OVER = Boolean(navigator.locks);

const keyOf = (queue, tab) => `${PREFIX} ${queue} ${tab}`;
const entryAt = (key) => JSON.parse(localStorage.getItem(key));

export const ownEntry = (queue) => entryAt(keyOf(queue, TAB));

/** An entry with no tasks is removed. */
export function saveEntry(queue, entry) {
  if (entry.tasks.length) localStorage.setItem(keyOf(queue, TAB), JSON.stringify({ ...entry, savedAt: Date.now() }));
  else localStorage.removeItem(keyOf(queue, TAB));
}

/** The entries of tabs that have closed, or with no locks have been still for a day. Each has a `remove()`. */
export async function abandonedEntries(queue) {
  const open = (await navigator.locks?.query())?.held.map(({ name }) => keyOf(queue, name));
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(keyOf(queue, "")) && key !== keyOf(queue, TAB))
    .filter((key) => (open ? !open.includes(key) : Date.now() - entryAt(key).savedAt > DAY_MS))
    .map((key) => ({ ...entryAt(key), remove: () => localStorage.removeItem(key) }));
}
