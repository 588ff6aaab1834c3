// The audio of indexed recordings, which the service doesn't keep. It stays in this browser, in IndexedDB.
// Each file is stored with its recording's `indexed_at`, so that it is never played for a later one with the same id.

const STORE = "audio";
const inThisTab = new Map();
let database = null;

function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function using(mode, ask) {
  if (!database) {
    const opening = indexedDB.open("wordlattice", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    database = settled(opening);
  }
  const transaction = (await database).transaction(STORE, mode);
  const request = ask(transaction.objectStore(STORE));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(new Error(`the browser couldn't store the audio: ${transaction.error?.name}`));
  });
}

// An index's name has no slash, and "0" is the character after it.
const keyOf = (index, id) => `${index}/${id}`;
const rangeOf = (index) => IDBKeyRange.bound(`${index}/`, `${index}0`, false, true);

/** Unless it is `lasting`, it goes when the tab closes. */
export async function keepAudio(index, recording, file, lasting) {
  const entry = { file, indexedAt: recording.indexed_at };
  await forgetAudio(index, recording.id);
  inThisTab.set(keyOf(index, recording.id), entry);
  if (lasting) await using("readwrite", (store) => store.put(entry, keyOf(index, recording.id)));
}

export async function keptAudio(index, recording) {
  const key = keyOf(index, recording.id);
  const entry = inThisTab.get(key) ?? (await using("readonly", (store) => store.get(key)));
  return entry?.indexedAt === recording.indexed_at ? entry.file : null;
}

/** With no id, forgets all of an index. */
export async function forgetAudio(index, id) {
  const range = id === undefined ? rangeOf(index) : IDBKeyRange.only(keyOf(index, id));
  for (const key of inThisTab.keys()) if (range.includes(key)) inThisTab.delete(key);
  await using("readwrite", (store) => store.delete(range));
}
