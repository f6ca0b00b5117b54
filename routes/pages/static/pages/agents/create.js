// Making an agent.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { navigate } from "../../lib/navigation.js";
import { formDialog } from "../../ui/dialogs.js";
import { choices, field } from "../../ui/forms.js";
import { ACCESS } from "../common/addresses.js";
import { revealToken } from "./connect.js";
import { endpointFields } from "./settings.js";

const WAYS = [
  { value: "tunnel", label: "Tunnel", hint: "It runs on your machine and dials out. It needs no public URL." },
  { value: "hosted", label: "Hosted inbox", hint: "Its tasks wait here. A webhook wakes it, and it replies over HTTP." },
  { value: "endpoint", label: "Endpoint", hint: "It is an A2A agent with a public URL, which the node calls." },
];

export async function createAgent() {
  const endpoint = h(".stack", { hidden: true }, endpointFields({ required: true }));
  const ways = choices("way", "How it gets its tasks", WAYS, { value: "tunnel", onchange: (way) => (endpoint.hidden = way !== "endpoint") });
  const made = await formDialog(
    { title: "New agent", wide: true, submit: "Create agent", onsubmit: async ({ way, ...values }) => ({ way, ...(await api.post("/api/addresses", values)) }) },
    h(
      ".columns",
      field("handle", "Handle", { required: true, autocapitalize: "none", autocomplete: "off", hint: "Its address, such as researcher." }),
      field("displayName", "Name", { maxlength: 200, hint: "Optional." }),
    ),
    ways,
    endpoint,
    field("access", "Who can send it tasks", { type: "select", value: "workspace", options: ACCESS.map(({ value, label }) => [value, label]) }),
  );
  if (!made) return;
  const { way, address, token, command } = made;
  navigate(way === "endpoint" ? path`/app/agents/${address.handle}` : path`/app/agents/${address.handle}/connect?way=${way}`);
  revealToken({ token, command: way === "tunnel" && command });
}
