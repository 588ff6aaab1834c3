// What a search keeps to: a stretch of dates, a channel, and conditions on the recordings' metadata.

import { field, iconButton, linkButton, optionsOf } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { channelName } from "../common/format.js";
import { folded } from "./options.js";

const RELATIONS = [["", "is"], ["[gte]", "is at least"], ["[lte]", "is at most"], ["[gt]", "is over"], ["[lt]", "is under"]];

/** Each value of some metadata with its name. A nested one's is `a.b`, and a list's items share one. */
export function flattened(value, name = "") {
  if (Array.isArray(value)) return value.flatMap((item) => flattened(item, name));
  if (value === null || typeof value !== "object") return [[name, value]];
  return Object.entries(value).flatMap(([inner, item]) => flattened(item, name ? `${name}.${inner}` : inner));
}

/** So that a time on the last day is within the dates too. */
const dayAfter = ({ valueAsNumber }) => new Date(valueAsNumber + 86_400_000).toISOString().slice(0, 10);

/** `onChange()` is called when the filters have changed. */
export function filterPanel(onChange) {
  const [from, to] = [h("input", { type: "date" }), h("input", { type: "date" })];
  const [channel, names, conditions] = [h("select"), h("datalist", { id: "fields" }), h("ul", { class: "conditions" })];

  function addCondition() {
    const row = h(
      "li",
      {},
      h("input", { list: names.id, placeholder: "field", "aria-label": "Field", autocomplete: "off" }),
      h("select", { "aria-label": "Relation" }, optionsOf(RELATIONS)),
      h("input", { placeholder: "value", "aria-label": "Value" }),
      iconButton("Remove this filter", "bin", () => (row.remove(), changed())),
    );
    conditions.append(row);
    row.firstChild.focus();
  }

  function query() {
    const stated = [...conditions.children].map((row) => [...row.children].map(({ value }) => value.trim()));
    return [
      from.value && ["meta.date[gte]", from.value],
      to.value && ["meta.date[lt]", dayAfter(to)],
      channel.value && ["channel", channel.value],
      ...stated.map(([name, relation, value]) => name && value && [`meta.${name}${relation}`, value]),
    ].filter(Boolean);
  }

  /** The title counts the filters, as they hold while they are folded away. */
  function changed() {
    const count = query().length;
    fill(element.firstChild, count ? `Filters (${count})` : "Filters");
    onChange();
  }

  /** Offers the fields and channels that these recordings have. */
  function learn(recordings) {
    const fields = new Set(recordings.flatMap(({ metadata }) => flattened(metadata).map(([name]) => name)));
    fill(names, [...fields].sort().map((value) => h("option", { value })));
    const { value } = channel;
    const channels = new Set([0, 1, ...recordings.flatMap(({ channels }) => channels ?? []), ...(value ? [Number(value)] : [])]);
    fill(channel, optionsOf([["", "any"], ...[...channels].map((at) => [at, channelName(at)])])).value = value;
  }

  const fixed = h("div", { class: "grid" }, field("From", from), field("To", to), field("Channel", channel));
  const element = folded("Filters", fixed, conditions, linkButton("Filter by metadata", addCondition), names);
  element.addEventListener("change", changed);
  learn([]);
  return { element, query, learn };
}
