// The keys that a merchant's own server calls with.

import { h } from "../../lib/dom.js";
import { secretDialog } from "../../ui/dialogs.js";
import { choices } from "../../ui/forms.js";
import { badge } from "../../ui/layout.js";
import { credentialsCard } from "../common/credentials.js";

const SCOPES = [
  { value: "redemptions", label: "Redemptions", hint: "Capture, release and refund, and read the payable." },
  { value: "introspect", label: "Introspect", hint: "Ask whether a voucher is still good." },
  { value: "offers", label: "Offers", hint: "Publish, change and withdraw offers." },
  { value: "catalog", label: "Catalog", hint: "Read its offers on sale." },
];

export function keys(page, merchant) {
  return credentialsCard(page, {
    title: "Merchant keys",
    lead: "For your own server. A key reaches only this merchant, within its scopes.",
    noun: "key",
    url: `${merchant.api}/api-keys`,
    rowsOf: (reply) => reply.keys.filter(({ revokedAt }) => !revokedAt),
    columns: [{ label: "Scopes", cell: ({ scopes }) => h(".row", scopes.map((scope) => badge(scope))) }],
    fields: () => choices("scopes", "Scopes", SCOPES, { multiple: true, required: true, value: ["redemptions"] }),
    reveal({ key }) {
      if (!key) throw new Error("The key was made, but its reply was lost. Revoke it, and make another.");
      secretDialog("Merchant key", key);
    },
  });
}
