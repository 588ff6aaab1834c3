// The audio of indexed recordings, which the service doesn't keep. It stays in this browser.
// Each file is stored with its recording's `indexed_at`, so that it is never played for a later one with the same id.

import { fileStore } from "../common/database.js";

const stored = fileStore("audio");
const inThisTab = new Map();

// An index's name has no slash, and "0" is the character after it.
const keyOf = (index, id) => `${index}/${id}`;
const rangeOf = (index) => IDBKeyRange.bound(`${index}/`, `${index}0`, false, true);

/** Unless it is `lasting`, it goes when the tab closes. */
export async function keepAudio(index, recording, file, lasting) {
  const entry = { file, indexedAt: recording.indexed_at };
  await forgetAudio(index, recording.id);
  inThisTab.set(keyOf(index, recording.id), entry);
  if (lasting) await stored.put(keyOf(index, recording.id), entry);
}

export async function keptAudio(index, recording) {
  const key = keyOf(index, recording.id);
  const entry = inThisTab.get(key) ?? (await stored.get(key));
  return entry?.indexedAt === recording.indexed_at ? entry.file : null;
}

/** With no id, forgets all of an index. */
export async function forgetAudio(index, id) {
  const range = id === undefined ? rangeOf(index) : IDBKeyRange.only(keyOf(index, id));
  for (const key of inThisTab.keys()) if (range.includes(key)) inThisTab.delete(key);
  await stored.remove(range);
}
