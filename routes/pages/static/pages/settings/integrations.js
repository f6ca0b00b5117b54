// Which outside services the operator has switched on.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { badge, card } from "../../ui/layout.js";

export async function integrations() {
  const { integrations: all } = await api.get("/v1/integrations");
  const line = ({ name, configured, detail }) =>
    h("li.item", h(".grow", h("h3", name), detail && h("p.muted.small", withFlags(detail))), configured ? badge("On", "good") : badge("Off"));
  const ordered = all.toSorted((a, b) => b.configured - a.configured || a.name.localeCompare(b.name));
  const lead = "The node needs none of these. Its operator switches each on with a setting.";
  return h(".narrow", card({ title: "Integrations", lead, flush: true }, h("ul.list", ordered.map(line))));
}

const withFlags = (text) => sentence(text).split(/(--[\w-]+|POSTHOUSE_\w+)/).map((piece, place) => (place % 2 ? h("code", piece) : piece));
