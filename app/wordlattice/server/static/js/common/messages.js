// The service's warnings and errors, in the page's own terms.

import { notice } from "./controls.js";

/** What the page calls each option of the API. */
export const LABELS = {
  acoustic_scale: "Acoustic scale",
  beam: "Beam",
  channel: "Channels",
  frame_shift: "Seconds per frame",
  grammar: "Grammar",
  hint_weight: "Hint weight",
  hints: "Hints",
  key: "Archive entry",
  language: "Language",
  lattice_beam: "Lattice beam",
  min_confidence: "Least confidence",
  min_fit: "Least fit",
  model: "Model",
  nbest: "N-best size",
  near: "Near spellings",
  phrases: "Phrases",
  q: "Query",
  rescore: "Rescore with",
  sample_rate: "Rate of bare PCM",
  scores_kind: "Kind of scores",
  separators: "Word separator",
  strict: "Keep every word",
  symbols: "Word table",
  track: "Track",
  transcript: "Transcript",
  word_penalty: "Word penalty",
};
export const EACH_CHANNEL = "Each by itself";

/** Each code's title, and the page's own text where the service's is about settings that the page lacks. */
const WARNINGS = {
  beam_narrowed: ["Some alternatives may be missing.", "So many readings were about equally likely that the search dropped the weakest."],
  lattice_pruned: ["The lattice was thinned.", "It was too large, so its least likely words were dropped. The transcript is unaffected."],
  no_final_state: ["The last words may be incomplete."],
  no_match: ["No match."],
  not_stored: ["It wasn't stored."],
  query_syntax: ["Check the query."],
  transcript_differs: ["The transcript and the audio differ.", "Words that weren't found are struck out, and speech that it lacks is marked."],
  truncated_audio: ["Part of the file can't be read."],
  unknown_field: ["No recording has that field."],
  unknown_words: ["Some words are unknown to the model."],
  unread_audio: ["Some of the sound wasn't decoded."],
};
const REFUSALS = {
  401: ["A key is needed.", "Enter one with the key button at the top, and this will carry on."],
  403: ["That isn't allowed."],
  404: ["It wasn't found."],
  408: ["The upload stalled.", "Check the network, and try again."],
  413: ["That is too large."],
  415: ["That file can't be read as audio."],
  422: ["That can't be used as it is."],
  500: ["The service failed.", "Try again. If it fails again, whoever runs the service will find the cause in its log."],
  503: ["The service can't do that just now."],
};

/** An option is named in backticks, after the word "option", or by a name that no sentence would have. */
const OPTION = /`(\w+)(?:=(\w+))?`|\boption (\w+)|(?<![\w'"])([a-z]+_[a-z]+)\b/g;

/** A message of the service as a sentence, with the page's labels for the options that it names. */
function inPageTerms(message) {
  const text = message.replace(OPTION, (whole, quoted, value, named, bare) => {
    const name = quoted ?? named ?? bare;
    if (!Object.hasOwn(LABELS, name)) return whole;
    return value ? `“${LABELS[name]}: ${name === "channel" && value === "all" ? EACH_CHANNEL : value}”` : `“${LABELS[name]}”`;
  });
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

/** `subject`, here and below, is the file that it is about, if there are several. */
export function warningNotices(warnings, subject) {
  const shown = warnings.filter(({ code }) => code !== "short_nbest"); // the list shows how long it is
  return shown.map(({ code, message }) => {
    const [title, text = inPageTerms(message)] = WARNINGS[code] ?? ["Note."];
    return subject ? notice("warning", subject, `${title} ${text}`) : notice("warning", title, text);
  });
}

export function errorNotice({ status, message }, subject) {
  const [title, text = status ? inPageTerms(message) : message] = REFUSALS[status] ?? ["That didn't work."];
  return notice("error", subject ?? title, text);
}
