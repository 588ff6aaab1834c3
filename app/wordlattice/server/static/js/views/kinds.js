// What a file is, by its content. The service reads each format so too, but has to be told which input a file is.

const HEAD_BYTES = 1 << 18; // enough for the first rows of the widest matrix
const FST_MAGIC = "\xd6\xfd\xb2\x7e";
const NUMBER = /^\W?(?:[\d.]+(?:e[-+]?\d+)?|inf|infinity|nan)\W?$/i; // loosely, as the service says what is wrong with one
const KALDI_LINE = /^(?:\d+\s+\d+(?:\s+\S+){1,3}|\S+(?:\s+\S*,\S*)?)$/; // an arc, a final state or a key
const KALDI_WEIGHT = /\s[-+\w.]+,[-+\w.]+(?:,[\d_]*)?$/;

/** `input` is the service's name for it, if it is one. An `isArchive` has entries, and `isNumbered` numbers for words. */
const KINDS = {
  audio: { input: "audio", title: "audio" },
  matrix: { input: "scores", title: "score matrix" },
  matrices: { input: "scores", title: "Kaldi matrix", isArchive: true },
  lattice: { input: "lattice", title: "lattice" },
  kaldiWords: { input: "lattice", title: "Kaldi lattice", isArchive: true, isKaldi: true },
  kaldiNumbers: { input: "lattice", title: "Kaldi lattice", isArchive: true, isKaldi: true, isNumbered: true },
  table: { title: "word table", isText: true, isTable: true },
  text: { title: "text", isText: true },
};

const encodingOf = ([first, second]) => ({ "255 254": "utf-16le", "254 255": "utf-16be" })[`${first} ${second}`] ?? "utf-8";

/** A text file's text. It is UTF-8, or UTF-16 with its mark. */
export async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} isn't UTF-8 text. Save it as UTF-8, or paste its text.`);
  }
}

/** The first bytes of a file, or of what it unpacks to. */
async function headOf(file) {
  const head = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  if (head[0] !== 0x1f || head[1] !== 0x8b) return head;
  const reader = file.stream().pipeThrough(new DecompressionStream("gzip")).getReader();
  const { value = head } = await reader.read().catch(() => ({}));
  reader.cancel().catch(() => {});
  return value.subarray(0, HEAD_BYTES);
}

function kindOfText(text, isWhole) {
  if (/^\s*\{\s*"/.test(text)) return KINDS.lattice;
  if (/^\s*\[\s*\[/.test(text)) return KINDS.matrix;
  if (/^\s*(?:\S+\s+)?\[\s*[-+.\d][-+.\w]*\s+[-+.\d]/.test(text)) return KINDS.matrices;
  if (/^[ \t]*(?:VERSION|UTTERANCE|NODES|[VNIJ])=/im.test(text)) return KINDS.lattice;
  const lines = text.split(/[\r\n]+/).slice(0, isWhole ? undefined : -1).map((line) => line.trim()).filter(Boolean);
  const arcs = lines.map((line) => line.split(/\s+/)).filter((fields) => fields.length > 2);
  const isKaldi = lines.every((line) => KALDI_LINE.test(line)) && arcs.length > 0;
  if (isKaldi && (lines.some((line) => KALDI_WEIGHT.test(line)) || /^\d+$/.test(lines.at(-1)))) {
    const labels = arcs.flatMap((fields) => fields.slice(2).filter((field) => !KALDI_WEIGHT.test(` ${field}`)));
    return labels.every((label) => /^\d+$/.test(label)) ? KINDS.kaldiNumbers : KINDS.kaldiWords;
  }
  if (/^\D\S*\s+0$/.test(lines[0]) && lines.every((line) => /^\S+\s+\d+$/.test(line))) return KINDS.table;
  const rows = lines.map((line) => line.split(/[\s,;"]+/).filter(Boolean)).filter((cells) => cells.length > 0);
  const numeric = rows.filter((cells) => cells.filter((cell) => NUMBER.test(cell)).length > Math.max(cells.length / 2, 1));
  return numeric.length > 0 && 2 * numeric.length >= rows.length ? KINDS.matrix : KINDS.text;
}

export async function kindOf(file) {
  const bytes = await headOf(file);
  const raw = String.fromCharCode(...bytes.subarray(0, 1100));
  if (raw.startsWith("\x93NUMPY")) return KINDS.matrix;
  if (/^\s*(?:[^\s\0]+ )?\0B[FDC][MV]/.test(raw)) return KINDS.matrices;
  if (new RegExp(`^(?:[^\\s\0]+ )?(?:\0B)?${FST_MAGIC}`).test(raw)) return KINDS.kaldiNumbers;
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  const isBinary = /[\0-\x08\x0e-\x1a]/.test(text) || text.split("\ufffd").length - 1 > text.length / 4 || /^(?:NIST_1A|#!AMR)/.test(raw);
  return isBinary ? KINDS.audio : kindOfText(text, bytes.length < HEAD_BYTES);
}
