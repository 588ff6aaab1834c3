// Files that outlast a reload. They are in IndexedDB, as nothing else in a browser has room for them.

const STORES = ["audio", "tasks"];
let database = null;

function open() {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("wordlattice", 2);
    opening.onupgradeneeded = () => {
      for (const name of STORES) if (!opening.result.objectStoreNames.contains(name)) opening.result.createObjectStore(name);
    };
    opening.onsuccess = () => resolve(Object.assign(opening.result, { onversionchange: () => opening.result.close() }));
    opening.onerror = () => reject(opening.error);
    opening.onblocked = () => reject(new Error("Another tab has an older version of this page. Close it, and reload."));
  });
}

/** One of the stores, by key. */
export function fileStore(name) {
  async function using(mode, ask) {
    const transaction = (await (database ??= open())).transaction(name, mode);
    const request = ask(transaction.objectStore(name));
    return new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(new Error(`The browser couldn't store the file (${transaction.error?.name}).`));
    });
  }
  return {
    get: (key) => using("readonly", (store) => store.get(key)),
    put: (key, value) => using("readwrite", (store) => store.put(value, key)),
    remove: (keyOrRange) => using("readwrite", (store) => store.delete(keyOrRange)),
  };
}
